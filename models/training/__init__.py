"""Training of the networks on stamps drawn from a bank."""
