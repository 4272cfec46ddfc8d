"""Simulated time: where a case spends it (`farm profile`), and tiling that takes less (`farm tune`)."""
