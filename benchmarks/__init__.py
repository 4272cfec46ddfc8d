"""Measurements of the farm. `python -m benchmarks` runs those that have a target for speed.

The others, which are long or need more set-up, run alone as `python -m benchmarks.NAME`.
"""

import os

# Before numpy is imported: its times are to be those of one core, as a host's are.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
