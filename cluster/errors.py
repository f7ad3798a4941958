"""The cluster's error."""


class ClusterError(RuntimeError):
    """The cluster cannot be started or reached."""
