"""Celery on Redis. A message holds a task's id and nothing else, so any may be lost or delivered twice."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlencode, urlsplit

from celery import Celery
from kombu import Connection
from kombu.exceptions import KombuError
from redis import RedisError

from farm.errors import UsageError
from farm.settings import PREFIX

EXECUTE = "farm.execute"


class BrokerError(Exception):
    """Redis cannot be reached."""


def queue_name(farm_version: str, tags: Iterable[str]) -> str:
    """Workers that can take the same tasks share a queue."""
    return ":".join(["npu-farm", farm_version, *sorted(tags)])


def celery_app(url: str) -> Celery:
    _check(url)
    # They are meant for some other application, and Celery would put them above our settings.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    app = Celery("npu-farm", broker=_verifying(url), set_as_current=False)
    app.conf.update(
        accept_content=["json"],
        task_ignore_result=True,
        task_publish_retry=False,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_prefetch_multiplier=1,
        worker_redirect_stdouts=False,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_transport_options={
            # Leases in the database do the work of acknowledgements, and the dispatcher that of priorities.
            "ack_emulation": False,
            "priority_steps": [0],
            # A connection that a network fault has left half open must not be waited on for long.
            "health_check_interval": 5,
            "socket_connect_timeout": 5,
            "socket_timeout": 10,
        },
    )
    return app


def _verifying(url: str) -> str:
    """Unless its URL says otherwise, kombu accepts any server's certificate."""
    parts = urlsplit(url)
    if parts.scheme != "rediss":
        return url
    options = {"ssl_cert_reqs": "required"} | dict(parse_qsl(parts.query))
    level = options["ssl_cert_reqs"] = options["ssl_cert_reqs"].removeprefix("CERT_").lower()
    if level not in ("required", "optional", "none"):
        raise UsageError(f"{PREFIX}BROKER_URL: ssl_cert_reqs must be required, optional or none")
    options.setdefault("ssl_check_hostname", str(level != "none"))
    return parts._replace(query=urlencode(options)).geturl()


def _check(url: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("redis", "rediss") and parts.hostname and parts.port != 0
        int(parts.path.strip("/") or 0)
    except ValueError:
        valid = False
    if not valid:
        raise UsageError(f"{PREFIX}BROKER_URL must be redis://:PASSWORD@HOST:PORT/NUMBER")


class Broker:
    """The publishing end. After a failure, the next call connects afresh."""

    def __init__(self, url: str) -> None:
        self._app = celery_app(url)
        self._connection = self._new_connection()

    def _new_connection(self) -> Connection:
        return self._app.connection_for_write(transport_options={"max_retries": 0})

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        try:
            yield self._connection
        except (KombuError, RedisError, OSError) as error:
            self._connection.collect()
            self._connection = self._new_connection()
            problem = f"cannot use the broker {self._connection.as_uri()}: {str(error).rstrip('.')}"
            raise BrokerError(f"{problem}. Check that Redis runs, and {PREFIX}BROKER_URL") from None

    def waiting(self, queue: str) -> int:
        with self._connected() as connection:
            return int(connection.default_channel.queue_declare(queue).message_count)

    def publish(self, queue: str, task_ids: Iterable[int]) -> None:
        with self._connected() as connection:
            for task_id in task_ids:
                self._app.send_task(EXECUTE, [task_id], queue=queue, connection=connection)
