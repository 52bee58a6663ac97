"""The exceptions for a user's mistakes. Each message gives the cause and, if known, the fix."""


class LocalfitError(Exception):
    """The base class of errors that are caused by the user's input, and not by a bug."""


class InputError(LocalfitError, ValueError):
    """A request, an argument or a parameter cannot be used."""


class FileError(LocalfitError):
    """A log, table, model or store cannot be read or written."""
