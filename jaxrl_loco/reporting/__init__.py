"""Where an iteration's metrics go."""
