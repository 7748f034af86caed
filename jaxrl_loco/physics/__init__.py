"""Batched, stateless physics: one interface over native MuJoCo and MJX."""
