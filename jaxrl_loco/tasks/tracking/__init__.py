"""Following a reference clip."""
