"""A three-operator library whose faults and speed a test chooses, and real runs of it."""

from cases import Generate, Suite
from farm.history.versions import History
from farm.libraries.snapshot import Snapshot
from farm.runs import planning
from farm.runs.execution import Executor
from farm.runs.request import Selection
from farm.settings import Settings
from farm.store import runs, tasks, versions
from farm.store.database import Store
from farm.store.run_options import RunOptions

OPS = ("relu", "sigmoid", "mul")
SOURCE = """
import numpy as np

last = {}


def run(op, inputs, attrs):
    x = inputs[0]
    if op not in ("relu", "sigmoid", "mul") or op in LACKS or any(a.dtype != x.dtype for a in inputs):
        raise NotImplementedError("not written yet")
    if x.dtype.name not in ("float16", "float32"):
        raise NotImplementedError("only float16 and float32")
    if op in RAISES:
        raise RuntimeError(RAISES[op])
    wide = x.astype(np.float64)
    with np.errstate(all="ignore"):
        y = np.maximum(wide, 0) if op == "relu" else 1 / (1 + np.exp(-wide))
        y = np.array(wide * inputs[1] if op == "mul" else y, x.dtype, order="C")
    if x.dtype.name in TAIL.get(op, ()) and y.size > 16 and y.size % 16:
        y.reshape(-1)[-(y.size % 16) :] = WRONG_VALUE()
    cycles = 2000 + y.size
    slowed = cycles * SLOW.get(op, 1) * (SLOW.get("empty", 1) if y.size == 0 else 1)
    last.update(time_us=slowed / 1800, pipes={"vector": slowed / 2, "mte2": cycles / 3}, peak_bytes=y.nbytes)
    return [y]


def last_report():
    return last
"""


def open_store(home, url=None):
    return Store.open(Settings(home=home, database_url=url))


def register(store, label, *, library="toy", tail=None, slow=None, raises=None, lacks=(), fault="77"):
    settings = f"TAIL, SLOW, RAISES, LACKS = {tail or {}}, {slow or {}}, {raises or {}}, {lacks}\n"
    settings += f"WRONG_VALUE = lambda: {fault}\n"
    return versions.register(store, Snapshot(library, label, "toy", {"toy.py": (settings + SOURCE).encode()}))


def submit(store, version, baseline=None, *, ops=OPS, name="toy suite", waivers=(), study=True, **selection):
    suite = Suite(name, generate=[Generate(tuple(ops))], waivers=list(waivers))
    chosen = Selection([suite], **{"cases": 48, "max_elements": 300} | selection)
    return planning.submit(store, chosen, version, baseline, RunOptions(study=study))


def work(store, run_id, most=None):
    """Does the run's tasks in this process: all of them, or the first few."""
    with Executor(store) as executor:
        while most != 0 and (task := tasks.claim(store, "test", run_id=run_id)):
            executor.execute(task)
            most = most and most - 1
    return runs.get(store, run_id)


def run(store, version, baseline=None, **selection):
    ended = work(store, submit(store, version, baseline, **selection).id)
    assert ended.state == "done", ended.error
    return ended


def versions_of(store, library="toy"):
    return History(store, library).versions
