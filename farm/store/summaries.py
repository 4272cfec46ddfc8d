"""What a finished run says of each operator and dtype."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from sqlmodel import Session, insert

from farm.store import results
from farm.store.database import Store
from farm.store.packed import Results
from farm.store.tables import Summary


def summarise(store: Store, run_id: int, waived: Mapping[str, Collection[int]]) -> Iterator[dict[str, Any]]:
    for op in results.ops_of(store, run_id):
        stored = results.of_op(store, run_id, op)
        stored.waive(waived.get(op, ()))
        for dtype, part in stored.split_by("dtype").items():
            yield {
                "run_id": run_id,
                "op": op,
                "dtype": dtype,
                "counts": part.counts(),
                "measures": _measures(part),
            }


def _measures(part: Results) -> dict[str, Any]:
    passing = part.rows[part.having("pass")]
    times = passing["time_us"][passing["time_us"] > 0].astype(float)
    shares = passing["share"][np.isfinite(passing["share"])]
    return {
        "timed": len(times),
        "time_us": float(np.exp(np.log(times).mean())) if len(times) else None,
        "worst_share": float(shares.max()) if len(shares) else None,
    }


def write(session: Session, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        session.connection().execute(insert(Summary), rows)
