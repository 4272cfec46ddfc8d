"""The library under test runs in a child process, so that a crash or a hang costs one case.

`child` and what it imports also run in foreign environments, which have only numpy and ml_dtypes.
"""
