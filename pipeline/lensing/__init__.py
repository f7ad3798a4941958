"""Lensing weights, and the response of each shape to shear."""
