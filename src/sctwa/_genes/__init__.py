"""Which genes follow a phase or a fate."""
