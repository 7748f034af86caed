"""Using a trained run: its controller and its evaluation."""
