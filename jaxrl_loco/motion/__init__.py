"""Motion clips: their files, their settings, and all that follows from their poses."""
