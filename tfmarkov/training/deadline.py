"""The time by which a job, or a stage of it, must end."""

import contextlib
import math
import time
from collections.abc import Iterator


class Deadline:
    """`seconds` after `start_time`, a value of `time.monotonic` that defaults to now. 0 is no limit."""

    def __init__(self, seconds: float = 0.0, start_time: float | None = None) -> None:
        self._end_time = (time.monotonic() if start_time is None else start_time) + (seconds or math.inf)

    @property
    def is_set(self) -> bool:
        """Whether there is a limit."""
        return math.isfinite(self._end_time)

    @property
    def remaining_seconds(self) -> float:
        """The time left: 0 after the deadline, and infinite without a limit."""
        return max(self._end_time - time.monotonic(), 0.0)

    @contextlib.contextmanager
    def limit_to(self, share: float) -> Iterator[None]:
        """Move the deadline, within this context, to the end of `share` of the remaining time."""
        original = self._end_time
        self._end_time = min(original, time.monotonic() + share * self.remaining_seconds)
        try:
            yield
        finally:
            self._end_time = original
