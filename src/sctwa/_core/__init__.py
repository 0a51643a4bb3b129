"""What every method stands on: fields, their orbits and attractors, solvers, and files."""
