"""Tells a webhook about runs that need attention. Its URL is a secret, so no error may quote it."""

import base64
import json
import logging
import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException
from urllib import request
from urllib.error import URLError
from urllib.parse import unquote, urlsplit

from farm.compare.gate import Answer
from farm.errors import StoreError
from farm.reports.document import report_of
from farm.reports.message import Message, message_about, message_about_error
from farm.settings import PREFIX, Settings
from farm.store import runs
from farm.store.database import Store

PATIENCE_SECONDS = 10.0
_BAD_URL = f"{PREFIX}WEBHOOK_URL is not a valid http or https URL"

log = logging.getLogger(__name__)


def notify(store: Store, run_id: int) -> None:
    """Of an ended run with findings or no verdict. Only the first process to ask sends the message."""
    try:
        if store.settings.webhook_url and runs.claim_notification(store, run_id):
            report = report_of(store, run_id)
            if report["verdict"]["exit_status"] != Answer.PASS:
                _send(
                    store.settings,
                    message_about(report, runs.get(store, run_id), store.settings.dashboard_url),
                )
    except StoreError as error:
        log.warning("The webhook got no message: %s", error)


@contextmanager
def notifying_of_errors(settings: Settings, library: str) -> Iterator[None]:
    """Or a night on which the library does not even install would pass in silence."""
    try:
        yield
    except Exception as error:
        if settings.webhook_url:
            _send(settings, message_about_error(library, error))
        raise


def _send(settings: Settings, message: Message) -> None:
    """In a thread, because a socket's timeout limits neither a name's look-up nor an answer that trickles."""
    problems: queue.SimpleQueue[str] = queue.SimpleQueue()
    url = (settings.webhook_url or "").strip()
    threading.Thread(target=lambda: problems.put(_problem_posting(url, message)), daemon=True).start()
    try:
        problem = problems.get(timeout=PATIENCE_SECONDS)
    except queue.Empty:
        problem = f"there was no answer in {PATIENCE_SECONDS:g} s"
    if problem:
        log.warning("The webhook did not accept the message: %s.", problem)


def _problem_posting(url: str, message: Message) -> str:
    # Without the usual handlers for files, FTP and redirects: the message goes only where it was told to.
    opener = request.OpenerDirector()
    for handler in (request.ProxyHandler, request.HTTPHandler, request.HTTPSHandler, request.UnknownHandler):
        opener.add_handler(handler())
    try:
        with opener.open(_request(url, message), timeout=2 * PATIENCE_SECONDS) as answer:
            return "" if answer.status < 300 else f"it answered with HTTP status {answer.status}"
    except ValueError:
        return _BAD_URL
    except (OSError, HTTPException) as error:
        cause = error.reason if isinstance(error, URLError) else error
        return getattr(cause, "strerror", None) or type(cause).__name__


def _request(url: str, message: Message) -> request.Request:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError(_BAD_URL)
    credentials, _, host = parts.netloc.rpartition("@")
    headers = {"Content-Type": "application/json", "User-Agent": "npu-farm"}
    if credentials:
        headers["Authorization"] = f"Basic {base64.b64encode(unquote(credentials).encode()).decode()}"
    return request.Request(parts._replace(netloc=host).geturl(), json.dumps(message).encode(), headers)
