"""The exceptions that mean "the input is wrong" or "the machine is too small", as opposed to "Stepward is wrong"."""


class InputError(ValueError):
    """A file, setting or model cannot be used. The message names the cause and the fix.

    The command line prints the message alone and exits with 2.
    """


class UselessRewardError(InputError):
    """The verdict on PPO's reward is that it is no better than chance."""


class MachineError(RuntimeError):
    """The disk or the memory is full, or a GPU cannot be used. The command line prints it alone and exits with 1."""


def first_line(error: Exception) -> str:
    """A library's reason, for use within a sentence of ours."""
    return str(error).strip().partition("\n")[0].rstrip(".")
