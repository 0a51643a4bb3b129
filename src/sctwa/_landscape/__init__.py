"""Landscapes: the stationary density of dX = F dt + √(2D) dW, and its potential, −log density."""
