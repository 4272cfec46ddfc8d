import re

import pytest

from farm.libraries.package_index import uv_environment
from farm.runs import webhook
from farm.store import runs
from farm.store.database import Store
from farm.workers import notifier
from tests.farm.history import toy
from tests.farm.runs.receiving import SECRET, receiving
from tests.services import free_port, wait_for


@pytest.fixture
def receiver(home, monkeypatch):
    with receiving() as server:
        monkeypatch.setenv("NPU_FARM_WEBHOOK_URL", server.url)
        monkeypatch.setenv("NPU_FARM_DASHBOARD_URL", "https://farm.example.org/")
        yield server


def test_only_a_run_that_needs_attention_is_announced(receiver, farm, adapter, suite, home):
    looks_for_the_url = "assert not any('/hooks/' in value for value in os.environ.values())"
    assert farm("run", suite(1), "--lib", adapter(looks_for_the_url)).status == 0
    assert receiver.messages == []

    ran = farm("run", suite(1), "--json --lib", adapter("raise ValueError('<!channel> `@here` <a|b> *x*')"))
    farm("report 2")
    [message] = receiver.messages
    assert (message["run"], message["exit_status"]) == (2, 1)
    assert message["url"] == "https://farm.example.org/runs?run=2"
    assert f"/findings?lib=lib&version=2&id={ran.finding['id']}" in message["text"]
    assert "&lt;!channel&gt;" in message["text"] and "@here" not in message["text"]
    assert not set("<>@*") & set(re.sub("`[^`\n]*`", "", message["text"]))
    assert not any(SECRET.encode() in path.read_bytes() for path in home.glob("farm.db*"))
    assert SECRET not in str(uv_environment())


def test_a_run_with_no_verdict_and_one_that_cannot_start_are_announced(receiver, farm, adapter, suite):
    assert farm("run", suite(1), "--lib", adapter("raise NotImplementedError")).status == 3
    assert farm("run", suite(1), "--lib gone.py").status == 2
    unchecked, missing = (one["text"] for one in receiver.messages)
    assert "no case was checked" in unchecked and "could not test `gone.py`" in missing


@pytest.mark.parametrize("trouble", ["500", "307", "silent", "dead", "no scheme", "space"])
def test_a_broken_receiver_changes_no_status_and_is_not_named(trouble, receiver, farm, monkeypatch, caplog):
    urls = {
        "dead": f"http://me:{SECRET}@127.0.0.1:{free_port()}/{SECRET}",
        "no scheme": SECRET,
        "space": f"{receiver.url} x",
    }
    monkeypatch.setenv("NPU_FARM_WEBHOOK_URL", urls.get(trouble, receiver.url))
    receiver.status = int(trouble) if trouble.isdecimal() else 200
    if trouble == "silent":
        monkeypatch.setattr(webhook, "PATIENCE_SECONDS", 0.5)
        receiver.may_answer.clear()
    ran = farm("run --lib gone.py")
    assert ran.status == 2 and len(receiver.messages) <= 1
    assert "The webhook did not accept the message" in caplog.text
    assert SECRET not in caplog.text + ran.out + ran.err


def test_dispatchers_announce_a_submitted_run_once(receiver, database_url, monkeypatch):
    monkeypatch.setenv("NPU_FARM_DATABASE_URL", database_url)
    monkeypatch.setattr(notifier, "PAUSE_SECONDS", 0.05)
    store = Store.open()
    version = toy.register(store, "1.0")
    run, waiting = (toy.submit(store, version, ops=["relu"], cases=1) for _ in range(2))
    with notifier.notifying(store), notifier.notifying(store):
        runs.cancel(store, run.id)
        wait_for(lambda: receiver.messages, "the message")
    notifier.notify_of_ended_runs(store)
    webhook.notify(store, waiting.id)
    assert [(one["run"], one["exit_status"]) for one in receiver.messages] == [(run.id, 3)]
    store.engine.dispose()
