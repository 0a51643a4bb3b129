"""The Conley index of a set of boxes."""
