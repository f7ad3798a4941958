"""The pipeline's errors."""

from radshear.catalogues.errors import InputError


class DamagedError(InputError):
    """A Measurement Set that cannot be read. Among several, it fails alone."""


class PointingsFailed(RuntimeError):
    """Some pointings failed. The catalogue holds the others."""
