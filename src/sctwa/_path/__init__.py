"""Paths from one state to another, their barriers, and the time that they take."""
