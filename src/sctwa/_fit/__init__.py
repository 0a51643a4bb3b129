"""From cells and their arrows to a smooth field, in as many dimensions as they support."""
