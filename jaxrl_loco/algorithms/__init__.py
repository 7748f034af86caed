"""Learning algorithms, as pure functions over explicit state."""
