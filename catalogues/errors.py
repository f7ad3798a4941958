"""The error that a user can mend."""


class InputError(ValueError):
    """Bad input. The message names the file or option, the value, and the fix."""
