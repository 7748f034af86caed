"""Following a commanded velocity."""
