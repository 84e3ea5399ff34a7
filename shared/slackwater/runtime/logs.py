"""Logs as JSON lines on standard error."""

import json
import logging
import re
import sys
import time
from datetime import UTC, datetime

_CREDENTIALS_IN_URL = re.compile(r"(?<=://)[^/\s]+@")
_REPEAT_AFTER_SECONDS = 60


class _JsonLines(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps({key: _CREDENTIALS_IN_URL.sub("***@", text) for key, text in line.items()})


class _OncePerMinute(logging.Filter):
    """An outage makes a retry loop repeat the same warning many times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[str] = set()
        self._since = time.monotonic()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno != logging.WARNING:
            return True
        if time.monotonic() - self._since > _REPEAT_AFTER_SECONDS:
            self._seen, self._since = set(), time.monotonic()
        message = record.getMessage()
        is_new = message not in self._seen
        self._seen.add(message)
        return is_new


def log_as_json(service: str, level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonLines(service))
    handler.addFilter(_OncePerMinute())
    # Libraries stay at `warning`: their debug output includes credentials.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("slackwater").setLevel(level.upper())
    logging.captureWarnings(True)
