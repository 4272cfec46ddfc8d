"""The failures that a user is told about, without a traceback."""

import errno

_FAULTS_OF_THE_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES)


class UsageError(Exception):
    """A bad option, name or file: exit status 2."""


class LoadError(Exception):
    """A library cannot be imported or configured, so its run cannot finish: exit status 3."""


class StoreError(Exception):
    """The database cannot be reached or read: exit status 3."""


def disk_problem(error: BaseException) -> str | None:
    """What to tell the user, if the error comes from a disk that is full or cannot be written."""
    if isinstance(error, OSError) and error.errno in _FAULTS_OF_THE_DISK:
        return f"{error.filename or 'cannot write'}: {error.strerror}. Check space and rights."
    return None
