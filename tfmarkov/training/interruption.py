"""Handling of Ctrl-C during training."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from types import FrameType


@contextlib.contextmanager
def defer_interrupt(interrupted: threading.Event) -> Iterator[None]:
    """Make the first SIGINT set `interrupted` instead of raising. A second one raises `KeyboardInterrupt`."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def handle_interrupt(signal_number: int, frame: FrameType | None) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, previous_handler)
        print("Stopping after this epoch. Ctrl-C again stops at once.", file=sys.stderr)

    previous_handler = signal.signal(signal.SIGINT, handle_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)
