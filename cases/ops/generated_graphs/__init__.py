"""Generated graphs: random steps, and the idioms that optimisers look for, with their near misses."""
