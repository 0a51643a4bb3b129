"""Where a label changes: over a grid of parameters, and along the covariates of samples."""
