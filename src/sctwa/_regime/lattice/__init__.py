"""Regimes of planar fields given on a lattice."""
