"""The one exception that means "the input is wrong", as opposed to "Stepward is wrong"."""


class InputError(ValueError):
    """A file, setting or model cannot be used. The message names the cause and the fix.

    The command line prints the message alone and exits with 2.
    """
