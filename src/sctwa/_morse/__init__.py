"""Morse graphs: the recurrent sets of a map between boxes, and which leads to which."""
