"""Spinning a ball in a hand."""
