"""The ways into the farm, under a name that is ours alone.

A user's project may have its own package named `farm`, `cases` or `npu`. So the `farm` command and the pytest
plugin start here, and first make sure that those names mean our packages.
"""
