"""Built-in adapters. They run in a host process, and import only numpy, ml_dtypes and their library."""
