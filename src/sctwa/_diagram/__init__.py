"""Branches of equilibria and of cycles, and their bifurcations, by continuation."""
