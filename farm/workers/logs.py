"""Logs of the long-running services: one JSON object a line, on standard error, with no credentials."""

import json
import logging
from datetime import UTC, datetime

from farm.secrets import redact

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class JsonFormatter(logging.Formatter):
    """Whatever a call passes as `extra` becomes a field of the line."""

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "source": record.name,
            "event": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS},
        }
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        return json.dumps(
            {
                name: value if isinstance(value, int | float | None) else redact(str(value))
                for name, value in fields.items()
            }
        )


def log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("farm").setLevel(logging.INFO)
    logging.captureWarnings(True)
