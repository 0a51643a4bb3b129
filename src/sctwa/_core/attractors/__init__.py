"""The attractors of a system of equations."""
