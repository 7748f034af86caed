"""Motion files as users have them. An `InputError` or a notice goes on from the file's name."""
