"""From a person's motion capture to a humanoid's clip."""
