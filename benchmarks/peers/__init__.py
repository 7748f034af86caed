"""Other trainers on this project's task. They need the `peers` extra."""
