"""Synthetic lattice fields whose attractors are known."""
