"""The machine that this runs on, and calls to it from compiled code."""
