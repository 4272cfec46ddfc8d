"""A run, from the request through its plan and shards to the status of each case."""
