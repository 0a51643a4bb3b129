"""A smooth field with its uncertainty, fitted to cells, island by island."""
