"""The package's own errors. Each message names the cause and the cure.

They also derive from the built-in type that the real runtimes raise, so an `except` written for those keeps working.
"""


class ArenalabError(Exception):
    """Anything that arenalab refuses on purpose."""


class ModelError(ArenalabError, ValueError):
    """The file or graph is not a usable model."""


class UsageError(ArenalabError, ValueError):
    """An argument is wrong."""


class OutOfRangeError(UsageError, IndexError):
    """There is no input, output or step of that number."""


class StateError(ArenalabError, RuntimeError):
    """The call is fine, but not in the interpreter's present state."""


class KernelError(ArenalabError, RuntimeError):
    """A node could not be prepared or invoked."""


class UnsupportedError(KernelError):
    """No kernel computes this operator with these types. The node can still be planned from its stored shapes."""


class LimitError(ArenalabError, RuntimeError):
    """The input is past one of `arenalab.limits`."""


class DownloadError(ArenalabError, OSError):
    """A model could not be fetched, or what arrived was not it."""
