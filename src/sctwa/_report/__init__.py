"""Results as tables and figures for the command line."""
