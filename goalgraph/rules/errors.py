"""The errors that users see. Each message is one line that names the cause."""


class GoalError(Exception):
    """The base of every error that goalgraph raises on purpose."""


class Refused(GoalError, ValueError):
    """A call, setting or command that cannot be accepted as it stands."""


class ThreadBusy(Refused):
    """Another run holds the thread."""


class StorageError(GoalError):
    """The stored state cannot be read or written."""
