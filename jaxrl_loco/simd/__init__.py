"""Building and loading the vectorised C++: the physics engine, and the networks' products."""
