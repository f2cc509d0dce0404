"""The log of a long-running command: JSON Lines, or text on a terminal."""

import json
import logging
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from oddpair.model.controls import printable
from oddpair.model.errors import OddpairError
from oddpair.runtime.compiled import on_compiling

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_log = logging.getLogger("oddpair")


def set_up_log(log_format: str) -> None:
    is_text = log_format == "text" or (log_format == "auto" and sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(_Text() if is_text else _Json())
    # kafka-python logs every retry as an error, and a refused login with the broker's words.
    logging.getLogger("kafka").propagate = False
    logging.getLogger().addHandler(handler)
    logging.captureWarnings(capture=True)
    _log.setLevel(logging.INFO)
    on_compiling(lambda message: _log.info(message, extra={"event": "compiling"}))


def logged(log_format: str, work: Callable[[], int]) -> int:
    """Run `work` with the log on standard error, its failure included. Returns the exit status."""
    set_up_log(log_format)
    try:
        return work()
    except (OddpairError, OSError) as error:
        _log.error("%s", error, extra={"event": "failed", "error": type(error).__name__})
        return getattr(error, "exit_status", 1)
    except Exception:
        _log.exception("This is a fault in oddpair.", extra={"event": "crashed"})
        return 1


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {"time": _time(record), "level": record.levelname.lower(), "logger": record.name}
        entry |= {"message": record.getMessage(), **_fields(record)}
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return printable(json.dumps(entry, ensure_ascii=False, default=str))


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = _fields(record)
        figures = (f"{name}={value:,}" for name, value in fields.items() if isinstance(value, int))
        lines = [" ".join([_time(record), record.levelname, record.getMessage(), *figures])]
        if record.exc_info:
            lines += (f"  {line}" for line in self.formatException(record.exc_info).splitlines())
        return "\n".join(map(printable, lines))


def _time(record: logging.LogRecord) -> str:
    moment = datetime.fromtimestamp(record.created, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    return {name: value for name, value in vars(record).items() if name not in _STANDARD}
