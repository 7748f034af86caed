"""The environment interface, and episodes on top of it."""
