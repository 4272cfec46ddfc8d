"""The compiled half of the simulator: it checks, times and executes the rows of the instruction log.

Python's side is `machine` and `diagnosis`; `loader`, `build` and `jit` make the code; `state` is the memory
that both sides read. `interpreter` hands each row to a unit, which checks it (`access`, `shadow`, `clocks`),
times it (`timing`) and computes it (`alu`, `formulas`, `lanes`, `elements`).
"""
