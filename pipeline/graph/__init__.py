"""The task graph: what the workers run, and the driver that submits it."""
