"""Our own operator library for the simulated NPU."""
