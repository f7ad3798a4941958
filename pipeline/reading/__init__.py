"""Measurement Sets in, Stokes I visibilities out."""
