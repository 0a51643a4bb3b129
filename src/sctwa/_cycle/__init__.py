"""The cell cycle from expression: which cells are in it, their phase and stage, and its period."""
