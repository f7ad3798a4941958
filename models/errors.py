"""The networks' error."""


class WeightsError(ValueError):
    """Weights that cannot be used."""
