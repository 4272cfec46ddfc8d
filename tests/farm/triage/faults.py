"""Faults for the `adapter` fixture, and cases that meet them."""

GENERATED = "--op sigmoid --dtype float16,float32 --max-elements 5000 --json"

TAIL = """
if x.dtype == np.float16 and x.ndim and x.shape[-1] > 16 and x.shape[-1] % 16:
    y[..., -(x.shape[-1] % 16):] = 0
"""

BAD_NAN = """
if x.dtype == np.float32:
    y = np.where(np.isnan(x), np.float32(0.5), y)
"""
