"""The failures that a user is told about, without a traceback."""


class UsageError(Exception):
    """A bad option, name or file: exit status 2."""


class LoadError(Exception):
    """A library cannot be imported or configured, so its run cannot finish: exit status 3."""


class StoreError(Exception):
    """The database cannot be reached or read: exit status 3."""
