"""Typed settings: declaring, overriding, validating, describing and storing them."""
