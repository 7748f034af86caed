"""From a maker's URDF or MJCF file to a scene and a config that walk."""
