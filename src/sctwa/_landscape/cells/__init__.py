"""Attractors and their noise, estimated from cells."""
