"""Works a run on this machine, in child processes that claim its tasks from the store."""

import multiprocessing
import os
import signal
import socket
import sys
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from farm.errors import StoreError, disk_problem
from farm.host.lifetime import die_with
from farm.results.statuses import OPEN_STATES, RunState
from farm.runs.execution import Executor
from farm.secrets import redact
from farm.store import runs, tasks
from farm.store.database import Store
from farm.store.tables import Run

WATCH_SECONDS = 0.25
IDLE_SECONDS = 0.1


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _name(pid: int | None) -> str:
    return f"{socket.gethostname()}:{pid}"


def work(store: Store, run_id: int, jobs: int, watch: Callable[[Run], None] = lambda _: None) -> Run:
    """Returns the run once it has ended. Interrupted, it is cancelled, and can be resumed."""
    # Forking spares each child the imports, which take longer than a small run does.
    context = multiprocessing.get_context("fork")
    children: list[BaseProcess] = []
    # A child that cannot use the store cannot note that there either.
    store_errors, to_parent = context.Pipe(duplex=False)
    try:
        while (run := runs.get(store, run_id)).state in OPEN_STATES:
            if store_errors.poll():
                raise StoreError(store_errors.recv())
            for child in [child for child in children if not child.is_alive()]:
                children.remove(child)
                _note_death(store, child)
            while len(children) < jobs:
                store.engine.dispose()  # A connection must not cross a fork.
                children.append(context.Process(target=_child, args=(store, run_id, os.getpid(), to_parent)))
                children[-1].start()
            watch(run)
            wait([child.sentinel for child in children], WATCH_SECONDS)
        for child in children if run.state == RunState.DONE else ():
            child.join()  # It is stopping its hosts, which a signal would cut short.
    except KeyboardInterrupt:
        runs.cancel(store, run_id)
        run = runs.get(store, run_id)
    finally:
        for child in children:
            child.terminate()
        for child in children:
            child.join()
    return run


def _note_death(store: Store, child: BaseProcess) -> None:
    if child.exitcode and child.exitcode < 0:
        tasks.expire(store, _name(child.pid))  # A signal: the task in hand may be what kills its worker.
    else:
        tasks.release(store, _name(child.pid), f"a farm process ended with status {child.exitcode}")


def _child(store: Store, run_id: int, parent: int, to_parent: Connection) -> None:
    die_with(parent)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # By way of SystemExit, so that the hosts are stopped with whatever they started.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        _take_tasks(store, run_id)
    except StoreError as error:
        to_parent.send(str(error))


def _take_tasks(store: Store, run_id: int) -> None:
    name = _name(os.getpid())
    with Executor(store) as executor:
        while True:
            if task := tasks.claim(store, name, run_id=run_id):
                try:
                    executor.execute(task)
                except StoreError as error:
                    tasks.release(store, name, str(error))
                except Exception as error:
                    tasks.release(store, name, redact(disk_problem(error) or traceback.format_exc(limit=-3)))
            elif runs.get(store, run_id).state in OPEN_STATES:
                time.sleep(IDLE_SECONDS)
            else:
                return
