"""The errors that a user can cause. Each message names the cause and, if there is one, the cure."""


class LocalfitError(Exception):
    """Base of every error that is the input's fault and not the program's."""


class InputError(LocalfitError, ValueError):
    """A request, an argument or a parameter cannot be used."""


class FileError(LocalfitError):
    """A log, table, model or store cannot be read or written."""
