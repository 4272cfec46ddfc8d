"""A library that takes its time without using the processor, and has one fault."""

import time

import numpy as np


def run(op, inputs, attrs):
    time.sleep(0.02)
    [x] = inputs
    y = np.array(np.maximum(x, np.zeros((), x.dtype)))
    if x.size % 7 == 3:
        y.flat[-1] = -1
    return [y]
