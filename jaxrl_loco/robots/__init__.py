"""What the trainer knows about a robot, and the built-in ones."""
