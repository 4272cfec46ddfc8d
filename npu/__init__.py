"""A simulated Ascend-style NPU."""
