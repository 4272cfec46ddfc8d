"""The dashboard's process, which `farm dashboard` and `farm serve` start."""

import runpy

from npu_farm.packages import claim_names

if __name__ == "__main__":
    claim_names()
    runpy.run_module("dashboard", run_name="__main__")
