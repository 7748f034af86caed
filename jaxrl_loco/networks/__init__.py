"""Actors and critics, with their torsos, distributions and normalisers."""
