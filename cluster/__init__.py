"""Dask clusters and the display of their progress."""
