"""The position of a time in the cycles of the calendar. Times are days since 1970 in UTC."""

import numpy as np

MIN_DISTINCT_TIMES = 10
# The number of days that a column must span for each cycle to add to the time itself.
MIN_SPAN_BY_CYCLE = {"day of year": 180, "weekday": 7, "hour": 0.5}
EPOCH_WEEKDAY = 3  # 1970-01-01 was a Thursday


def select_cycles(days: np.ndarray) -> list[str]:
    """Return the cycles in which the times `days` have different phases."""
    days = np.unique(days)
    if len(days) < MIN_DISTINCT_TIMES:
        return []
    return [
        cycle
        for cycle, min_span in MIN_SPAN_BY_CYCLE.items()
        if np.ptp(days) >= min_span and np.ptp(compute_phases(days, cycle)) > 1e-2
    ]


def compute_phases(days: np.ndarray, cycle: str) -> np.ndarray:
    """Return the elapsed fraction of `cycle`, which starts on January 1, on Monday or at midnight."""
    whole_days = np.floor(days)
    if cycle == "hour":
        return days - whole_days
    if cycle == "weekday":
        return (whole_days + EPOCH_WEEKDAY) % 7 / 7
    years = whole_days.astype("datetime64[D]").astype("datetime64[Y]")
    starts, stops = np.array([years, years + np.timedelta64(1, "Y")], "datetime64[D]").astype(np.int64)
    return (whole_days - starts) / (stops - starts)
