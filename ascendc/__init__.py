"""Users' Ascend C operators on the simulator: our own headers, and what compiles and launches them."""
