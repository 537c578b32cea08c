"""Logs as one JSON object a line, on standard error, with levels that change while we run."""

import logging
import sys
from collections.abc import Callable, MutableMapping
from typing import Any

import structlog

_Line = MutableMapping[str, Any]
_PACKAGE = "monoceros."


class _Levels(logging.Filter):
    """A logger's name is its subsystem: `log.kube.level` covers `kube` and `kube.lease`."""

    def __init__(self) -> None:
        super().__init__()
        self.level_of: Callable[[str], int] = lambda _: logging.INFO

    def filter(self, record: logging.LogRecord) -> bool:
        return record.levelno >= self.level_of(record.name.removeprefix(_PACKAGE))

    def drop_quiet(self, logger: logging.Logger, _method: str, line: _Line) -> _Line:
        level = logging.getLevelNamesMapping()[line["level"].upper()]
        if level < self.level_of(logger.name.removeprefix(_PACKAGE)):
            raise structlog.DropEvent
        return line


_levels = _Levels()


def _worth_logging(record: logging.LogRecord) -> bool:
    """uvloop logs a traceback for each connection that is abandoned during its handshake."""
    return not str(record.msg).startswith("Fatal error on SSL protocol")


def start_logging() -> None:
    """Covers structlog, and libraries that use the standard module."""
    naming = [structlog.stdlib.add_log_level, structlog.stdlib.add_logger_name]
    structlog.configure(
        processors=[
            *naming,
            _levels.drop_quiet,
            structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
        ],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
        cache_logger_on_first_use=True,
    )
    formatter = structlog.stdlib.ProcessorFormatter(
        foreign_pre_chain=naming,
        processors=[
            structlog.stdlib.ProcessorFormatter.remove_processors_meta,
            structlog.processors.TimeStamper(fmt="iso", key="time"),
            structlog.processors.format_exc_info,
            structlog.processors.EventRenamer("message"),
            structlog.processors.JSONRenderer(),
        ],
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(formatter)
    handler.addFilter(_levels)
    logging.basicConfig(handlers=[handler], level=logging.DEBUG, force=True)
    logging.getLogger("asyncio").addFilter(_worth_logging)
    logging.captureWarnings(True)


def set_levels(level_of: Callable[[str], int]) -> None:
    _levels.level_of = level_of
