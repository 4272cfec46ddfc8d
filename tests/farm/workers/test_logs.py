import json
import logging

from farm.workers.logs import JsonFormatter


def test_a_line_is_json_with_no_password_in_any_field():
    url = "postgresql://farm:hunter2@db/farm"
    error = OSError(f"cannot reach {url}")
    fields = {"msg": "lost %s\nagain", "args": (url,), "task": 7, "error": error}
    line = JsonFormatter().format(logging.makeLogRecord(fields | {"exc_info": (OSError, error, None)}))

    assert "hunter2" not in line
    assert "\n" not in line
    assert json.loads(line)["task"] == 7
    assert "cannot reach postgresql://***@db/farm" in json.loads(line)["traceback"]
