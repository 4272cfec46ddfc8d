"""What the simulator and the references both need to run machine code without importing numba."""
