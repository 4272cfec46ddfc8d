"""Whole graphs: passes that rewrite them, the fused kernels that they call, and running the result."""
