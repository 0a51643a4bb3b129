"""Changes of regime among samples, which are the replicates."""
