"""Parsing dates and timestamps."""

import calendar
import contextlib
import datetime
import functools
import re

import dateutil.parser
import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from tfmarkov.readers.tabular.numbers import AmbiguousValueError

MAX_DATE_LENGTH = 80
MAX_EPOCH_SECONDS = 1e11  # a larger Unix time is in milliseconds, microseconds or nanoseconds
# As pandas and Python print a timedelta, or in ISO 8601.
DURATION_PATTERN = r"(-?\d+ days?,? \+?)?\d+:\d\d:\d\d(\.\d+)?|-?\d+ days?|P(\d+D)?T(\d+H)?(\d+M)?([\d.]+S)?"
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = f"(?i:{'|'.join(MONTHS)})[a-zA-Z]*"
MONTH_LOCALES = ("de", "es", "fr", "it", "nl", "pt")
ZONE_HOURS = {"PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CST": -6, "CDT": -5, "EST": -5, "EDT": -4}
ZONE_HOURS |= {"BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
TIME = r"((?:[ T,:].*)?)$"
YEAR_LAST_DATE = rf"^(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{{4}}|\d\d){TIME}"
# Substitutions that bring other spellings to year-month-day order, or to four-digit years.
REWRITE_RULES = (
    (r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]", r"\1-\2-\3"),
    (rf"^(\d{{4}})[/. ]+(\d\d?)[/. ]+(\d\d?){TIME}", r"\1-\2-\3\4"),
    (r"^(\d{4}-\d\d-\d\d)(?:Z|[-+]\d\d:\d\d)$", r"\1"),
    (r"^((?:19|20)\d\d)/(\d\d?)$", r"\1-\2"),
    (r"^(\d\d?)[-/]((?:19|20)\d\d)$", r"\2-\1"),
    (r"^Q([1-4])[- /](\d{4})$", r"\2Q\1"),
    (r"^(\d{4})[- ]Q([1-4])$", r"\1Q\2"),
    (rf"^({MONTH})[-' ]+(\d\d)$", r"1 \1 \2"),
    (rf"^(\d\d?)[-/. ]*({MONTH})[-/., ]*(\d{{4}}|\d\d)(?:[ :](.*))?$", r"\1 \2 \3 \4"),
    (rf"^({MONTH})[-/. ]+(\d\d?)[-/., ]+(\d\d){TIME}", r"\2 \1 \3\4"),
    (rf"^(\d\d? {MONTH}) (69|[7-9]\d){TIME}", r"\1 19\2\3"),
    (rf"^(\d\d? {MONTH}) (\d\d){TIME}", r"\1 20\2\3"),
    (r"^(69|[7-9]\d)(-\d\d?-\d\d?(?: .*)?)$", r"19\1\2"),
    (r"^(\d\d-\d\d?-\d\d?(?: .*)?)$", r"20\1"),
    (r" ?(?:UTC|GMT)$| +$", ""),
)


def parse_dates(text: pd.Series, day_first: bool | None, location: str) -> np.ndarray:
    """Return each cell as a UTC `datetime64[us]`, or NaT.

    Args:
        text: Strings, indexed by row number.
        day_first: Whether the file writes the day before the month. The column's own values take precedence.
        location: The table and column, for error messages.

    Raises:
        AmbiguousValueError: If the order of day and month is undetermined.
    """
    for time_zone in (None, "UTC"):  # Arrow is fastest, but needs ISO 8601 with all offsets or with none
        with contextlib.suppress(pa.ArrowInvalid):
            pa.array(text.iloc[:100], pa.large_string()).cast(pa.timestamp("us", time_zone))
            return np.array(pa.array(text, pa.large_string()).cast(pa.timestamp("us", time_zone)))
    text = text.where(text.str.len() <= MAX_DATE_LENGTH)
    times = _convert_times(text.where(text.str.match(r"\d{4}-\d\d(-\d\d([ T].*)?)?$")), "ISO8601")
    is_pending = np.isnat(times) & text.str.contains(r"\d\d").to_numpy(bool)
    if not is_pending.any():
        return times
    codes, distinct = pd.factorize(text[is_pending])
    spellings = _order_by_year(
        pd.Series(distinct, text[is_pending].drop_duplicates().index), day_first, location
    )
    spellings = _translate_months(spellings)
    for pattern, replacement in REWRITE_RULES:
        spellings = spellings.str.replace(pattern, replacement, regex=True)
    is_numeric = spellings.str.match(r"\d{4}(-\d\d?-\d\d?\b|-\d\d?$|Q\d$|-W\d\d)")
    has_month_name = spellings.str.contains(rf"\b{MONTH}\b") & spellings.str.contains(r"\b\d{4}\b")
    times[is_pending] = _parse_spellings(spellings.where(is_numeric | has_month_name))[codes]
    return times


def convert_unix_times(values: np.ndarray) -> np.ndarray:
    """Return float64 Unix times as `datetime64[us]`. Their magnitude gives their unit, from s to ns."""
    microseconds = values * 1e6
    while np.nanmax(np.abs(microseconds), initial=0) > MAX_EPOCH_SECONDS * 1e6:
        microseconds /= 1000
    return microseconds.round().astype("datetime64[us]")


def parse_durations(text: pd.Series) -> np.ndarray:
    """Return each cell in seconds, or NaN. "1:30" is hours and minutes, and "1:30.5" minutes and seconds."""
    text = text.str.replace(r"^(\d+:[0-5]\d)$", r"\1:00", regex=True)
    text = text.str.replace(r"^(\d:\d\d\.\d+)$", r"0\1", regex=True)
    text = text.str.replace(r"^(\d\d:\d\d\.\d+)$", r"0:\1", regex=True)
    durations = pd.to_timedelta(text.where(text.str.fullmatch(DURATION_PATTERN)), errors="coerce")
    return durations.dt.total_seconds().to_numpy()


def infer_day_first(text: pd.Series) -> bool | None:
    """Return whether dates such as 31/01/2024 have the day first, or `None` if the column is undecided."""
    dates = text[text.str.match(YEAR_LAST_DATE)]
    if len(dates) < len(text) / 2:
        return None
    day_first_count = dates.str.match(r"(1[3-9]|[23]\d)\D").sum()
    month_first_count = dates.str.match(r"\d+\D+(1[3-9]|[23]\d)\D").sum()
    return None if day_first_count == month_first_count else bool(day_first_count > month_first_count)


def _order_by_year(text: pd.Series, day_first: bool | None, location: str) -> pd.Series:
    """Rewrite dates that end in the year, such as 31/01/2024, as year-month-day."""
    dates = text[text.str.match(YEAR_LAST_DATE)]
    evidence = infer_day_first(dates)
    day_first = day_first if evidence is None else evidence
    by_day, by_month = (
        text.str.replace(YEAR_LAST_DATE, order, regex=True) for order in (r"\3-\2-\1\4", r"\3-\1-\2\4")
    )
    is_ambiguous = (by_day != by_month) & text.str.match(r"(0?[1-9]|1[0-2])\D+(0?[1-9]|1[0-2])\D")
    if day_first is None and is_ambiguous.any():
        raise AmbiguousValueError(
            f"{location}, row {text.index[is_ambiguous][0]}: {text[is_ambiguous].iloc[0]!r} can be read "
            "in two ways. Give the order with --day-first or --no-day-first, or list the column in --drop."
        )
    return by_day if day_first else by_month


def _translate_months(text: pd.Series) -> pd.Series:
    """Replace the month names of `MONTH_LOCALES` in dates such as "31. Januar 2024" with English ones."""
    pattern = r"^(?:(\d\d?)\.? )?(?:de )?([^\W\d]{3,})\.? (?:de )?(\d{4})$"
    is_english = text.str.contains(rf"(?i)\b(?:{'|'.join((*MONTHS, *calendar.month_name[1:]))})\b")
    if is_english.all() or not text.str.match(r"(\d\d?\.? )?(de )?[^\d\s.]{3,}\.? (de )?\d{4}$").all():
        return text

    def translate_date(match: re.Match[str]) -> str:
        return f"{match[1] or 1} {_get_month_names().get(match[2].lower(), match[2])} {match[3]}"

    return text.str.replace(re.compile(pattern), translate_date, regex=True)


@functools.cache
def _get_month_names() -> dict[str, str]:
    import babel.dates

    return {
        name.lower().rstrip("."): MONTHS[month - 1]
        for locale in MONTH_LOCALES
        for width in ("wide", "abbreviated")
        for month, name in babel.dates.get_month_names(width, locale=locale).items()  # type: ignore[arg-type]
    }


def _parse_spellings(text: pd.Series) -> np.ndarray:
    """Parse with the vectorized formats that fit, and the remaining cells one at a time."""
    times = _convert_times(text, "ISO8601")
    pending = text[np.isnat(times)].dropna()
    if len(pending) and pending.iloc[0][0].isdigit() and (date_format := _guess_format(pending.iloc[0])):
        times = np.where(np.isnat(times), _convert_times(text, date_format), times)
    for index in np.flatnonzero(np.isnat(times) & text.notna().to_numpy()):
        times[index] = _parse_single_date(text.iloc[index])
    return times


def _guess_format(text: str) -> str | None:
    return None if re.search("[A-Z]{1,3}T$|Q|W", text) else guess_datetime_format(text)


def _parse_single_date(text: str) -> np.datetime64:
    def get_offset(zone_name: str | None, offset: int | None) -> int:
        return 3600 * ZONE_HOURS.get(zone_name or "", 0) if offset is None else offset

    try:
        if re.fullmatch(r"\d{4}Q\d", text):
            return pd.Period(text).to_timestamp().to_datetime64()
        if "-W" in text:
            return np.datetime64(datetime.datetime.fromisoformat(text))
        time = dateutil.parser.parse(text, default=datetime.datetime(2000, 1, 1), tzinfos=get_offset)
        return pd.Timestamp(time).to_datetime64()
    except ValueError, OverflowError:
        return np.datetime64("NaT", "us")


def _convert_times(text: pd.Series, date_format: str) -> np.ndarray:
    times = pd.to_datetime(text, format=date_format, errors="coerce", utc=True)
    return times.dt.tz_localize(None).to_numpy("datetime64[us]", copy=True)
