"""`farm.toml`: how a library is built and loaded, what it claims, and what it is allowed.

Each table has a module of its own, and `settings` joins them.
"""
