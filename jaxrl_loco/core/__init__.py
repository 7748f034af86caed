"""Pure functions: environments, episodes, rollouts, the trainer and the trained policy."""
