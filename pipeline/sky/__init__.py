"""The sky model: profiles, and their fit, search and prediction."""
