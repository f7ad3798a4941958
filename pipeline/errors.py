"""The error of a run that did not wholly succeed."""


class PointingsFailed(RuntimeError):
    """Some pointings failed. The catalogue holds the others."""
