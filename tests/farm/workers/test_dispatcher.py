import pytest

from farm.errors import UsageError
from farm.store import tasks
from farm.workers import dispatcher as dispatching
from farm.workers.broker import Broker, BrokerError, celery_app, queue_name
from tests.farm.workers.farming import join, queue, tasks_of
from tests.services import PASSWORD


@pytest.fixture
def dispatcher(served_store):
    return dispatching.Dispatcher(served_store, Broker(served_store.settings.broker_url))


def receive_all(store, worker):
    with celery_app(store.settings.broker_url).connection_for_read() as connection:
        name = queue_name(worker.farm_version, worker.tags)
        messages = iter(lambda: connection.default_channel.basic_get(name, no_ack=True), None)
        return [message.decode()[0][0] for message in messages]


def test_an_urgent_run_waits_behind_only_a_short_queue(served_store, dispatcher):
    worker, nightly = join(served_store, "a"), queue(served_store, 50)
    dispatcher.top_up()
    urgent = queue(served_store, 50, priority=1)

    assert dispatcher.top_up() == 0
    assert receive_all(served_store, worker) == [
        one.id for one in tasks_of(served_store, run_id=nightly.id)[:2]
    ]
    dispatcher.top_up()
    assert receive_all(served_store, worker) == [
        one.id for one in tasks_of(served_store, run_id=urgent.id)[:2]
    ]


def test_a_task_is_offered_again_only_when_its_message_or_lease_is_lost(
    served_store, dispatcher, monkeypatch
):
    monkeypatch.setattr(dispatching, "CLAIM_SECONDS", 0)
    worker, _ = join(served_store, "a"), queue(served_store)
    assert [dispatcher.top_up(), dispatcher.top_up()] == [1, 0]

    [task_id] = receive_all(served_store, worker)
    assert dispatcher.top_up() == 1

    receive_all(served_store, worker)
    tasks.claim(served_store, "a", task_id=task_id)
    assert dispatcher.top_up() == 0

    tasks.expire(served_store, "a")
    dispatcher.top_up()
    assert receive_all(served_store, worker) == [task_id]


def test_a_tagged_run_goes_only_to_the_workers_that_have_the_tag(served_store, dispatcher):
    plain, with_card = join(served_store, "a"), join(served_store, "b", tags=["card"])
    queue(served_store, tags=["card"]), queue(served_store)
    tagged, untagged = (task.id for task in tasks_of(served_store))
    dispatcher.top_up()

    assert receive_all(served_store, plain) == [untagged]
    assert receive_all(served_store, with_card) == [tagged, untagged]


def test_dispatching_goes_on_when_redis_is_back(served_store, dispatcher, redis_server, monkeypatch):
    monkeypatch.setattr(dispatching, "CLAIM_SECONDS", 0)
    worker, _ = join(served_store, "a"), queue(served_store)
    dispatcher.top_up()
    redis_server.stop()
    for _ in range(2):
        with pytest.raises(BrokerError) as failure:
            dispatcher.top_up()
        assert PASSWORD not in str(failure.value)
    redis_server.start()

    dispatcher.top_up()
    assert len(receive_all(served_store, worker)) == 1


@pytest.mark.parametrize(
    "url", ["localhost", "amqp://u:hunter2@host", "redis://:hunter2@host:port", "redis://h/x"]
)
def test_a_bad_broker_url_is_refused_without_showing_it(url):
    with pytest.raises(UsageError, match="NPU_FARM_BROKER_URL") as refusal:
        Broker(url)
    assert "hunter2" not in str(refusal.value)


def test_a_broker_that_is_down_shows_before_any_worker_comes(dispatcher, redis_server):
    redis_server.stop()
    with pytest.raises(BrokerError, match="NPU_FARM_BROKER_URL"):
        dispatcher.top_up()
