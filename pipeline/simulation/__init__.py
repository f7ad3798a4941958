"""Simulated observations of simulated skies."""
