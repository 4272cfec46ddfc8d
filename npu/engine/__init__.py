"""The compiled half of the simulator: it checks, times and executes the rows of the instruction log.

`state` lays out its memory, `machine` drives it from Python, and `interpreter` hands each row to a unit.
"""
