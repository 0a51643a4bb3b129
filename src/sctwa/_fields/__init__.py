"""Vector fields: from cells, on grids, and their orbits."""
