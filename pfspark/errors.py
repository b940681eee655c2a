"""The faults that users can mend. Each message names the cause and the remedy."""


class PfsparkError(Exception):
    """A fault in the arguments or the input. The command prints it and exits with 2."""


class SettingsError(PfsparkError, ValueError):
    """An option is missing, malformed or at odds with another."""


class InputError(PfsparkError):
    """The input cannot be read as it stands."""


class OutputError(PfsparkError):
    """The result cannot be written where or how it was asked for."""


class LimitError(PfsparkError):
    """The run would pass `max_patterns` or `task_memory`."""


class StateError(PfsparkError):
    """A sliding window's state is damaged, foreign, or at odds with this call."""


class EmptyResultError(PfsparkError):
    """No pattern was found, and `fail_if_empty` is set."""
