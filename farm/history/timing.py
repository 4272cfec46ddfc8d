"""One operator's simulated time, by what it is spent on."""

import numpy as np
import pandas as pd

from farm.history.case_lists import having
from farm.results.statuses import Status
from farm.store.packed import PIPES


def pipe_cycles(pairs: pd.DataFrame) -> dict[str, tuple[float, float]]:
    """The busy cycles of each pipe that is in use, old and new, summed over the cases that both timed."""
    timed = pairs[pairs["ratio"].notna()]
    sums = {pipe: (float(timed[f"old_{pipe}"].sum()), float(timed[pipe].sum())) for pipe in PIPES}
    return {pipe: both for pipe, both in sums.items() if any(both)}


def by_mode(table: pd.DataFrame) -> pd.DataFrame:
    """The geometric mean time and the number of cases of each shape class, static and dynamic."""
    timed = table[(table["time_us"] > 0) & having(table["status"], Status.PASS)]
    logs = timed.assign(log=np.log(timed["time_us"])).groupby(["shape", "mode"], observed=True)["log"]
    means: pd.DataFrame = logs.agg(cases="size", log="mean").reset_index()
    return means.assign(time_us=np.exp(means["log"]))
