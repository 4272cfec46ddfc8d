"""The library under test runs in a child process, so that a crash or a hang costs one case.

`wire`, `child` and `lifetime` also run in foreign environments: they import only numpy and ml_dtypes.
"""
