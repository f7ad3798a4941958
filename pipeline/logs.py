"""The log of a command: on the terminal, and in a file."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console


class _Terminal(logging.Handler):
    """Prints above the progress bars, and never reads a message as markup."""

    def __init__(self, console: Console) -> None:
        super().__init__(logging.INFO)
        self.console = console
        self.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))

    def emit(self, record: logging.LogRecord) -> None:
        self.console.out(self.format(record), highlight=False)


@contextmanager
def logging_to(path: Path | None) -> Iterator[Console]:
    """Send radshear's messages to standard error, and append them with any tracebacks to `path`."""
    console, logger = Console(stderr=True), logging.getLogger("radshear")
    handlers: list[logging.Handler] = [_Terminal(console)]
    if path:
        handlers.append(logging.FileHandler(path, encoding="utf-8"))
        handlers[1].setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    before = logger.level, logger.propagate, logger.handlers
    logger.setLevel(logging.DEBUG)
    logger.propagate, logger.handlers = False, [*logger.handlers, *handlers]
    try:
        yield console
    finally:
        logger.setLevel(before[0])
        logger.propagate, logger.handlers = before[1:]
        for handler in handlers:
            handler.close()
