"""Weights, tiles and facets, as pure functions on arrays."""
