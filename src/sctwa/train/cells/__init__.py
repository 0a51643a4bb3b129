"""Synthetic populations of cells whose regime is known by construction."""
