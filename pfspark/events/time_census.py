"""What the values of a time column look like, and which way of reading them that calls for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pfspark.arrays import is_text, to_mask
from pfspark.errors import InputError, SettingsError
from pfspark.events.clock import Clock
from pfspark.events.dates import split_dates
from pfspark.events.spellings import (
    COMPACT,
    DAY_FIRST,
    EPOCHS,
    EXCEL,
    INTEGER,
    MONTH_FIRST,
    NAMED_FORMATS,
    SHORT_DATE,
    TICKS,
    is_common,
    spellings_of,
)
from pfspark.events.times import TimeReader, as_text, time_values
from pfspark.events.zones import Zone
from pfspark.options.quantities import DAY, SECOND, Duration
from pfspark.options.settings import Settings

# The unit to suggest for a --max-period of at least so long.
_UNITS = ((DAY, "day"), (7200 * SECOND, "hour"), (120 * SECOND, "minute"), (0, "second"))
_LEAP_YEAR = 2000
_FEWEST_SHORT_DAYS = 5


@dataclass
class TimeCensus:
    """Each example is the one that sorts first, so that the order of the rows plays no part."""

    integers: int = 0
    compact: int = 0  # integers that also read as dates
    short: int = 0  # integers that read as yyMMdd
    short_days: set[str] = field(default_factory=set)
    dates: int = 0
    examples: dict[str, str] = field(default_factory=dict)  # of compact, timed, yearless and other values
    unordered: dict[tuple[int, ...], str] = field(default_factory=dict)  # dates such as 03/04/2024, by their numbers
    yearless: set[tuple[int, ...]] = field(default_factory=set)  # months and days

    def count(self, values: pa.Array, time_format: str | None) -> None:
        texts = as_text(values.drop_null())
        spellings = spellings_of(DAY_FIRST if is_common(time_format) else time_format)
        is_other = np.ones(len(texts), bool)
        for dates in split_dates(texts, spellings):
            is_other[dates.rows] = False
            self.dates += len(dates.rows)
            own = texts.take(dates.rows)
            if "hour" in dates.parts:
                self._note("timed", own)
            if "year" not in dates.parts:
                self._note("yearless", own)
                self.yearless.update(_distinct(dates.parts, "month", "day"))
            elif time_format is None and dates.spelling is spellings[0]:
                for numbers, row in _distinct(dates.parts, "day", "month", "year").items():
                    self.unordered.setdefault(numbers, re.split("[ T,]+(?=[0-9]+:)", own[row].as_py())[0])
        texts = texts.filter(pa.array(is_other))
        is_integer, is_compact = (pc.match_substring_regex(texts, pattern) for pattern in (INTEGER, COMPACT))
        self.integers += int(to_mask(is_integer).sum())
        self.compact += int(to_mask(is_compact).sum())
        short = texts.filter(pc.match_substring_regex(texts, SHORT_DATE))
        self.short += len(short)
        self.short_days.update(short.unique().to_pylist())
        self._note("compact", texts.filter(is_compact))
        self._note("other", texts.filter(pc.invert(is_integer)))

    def add(self, other: TimeCensus) -> None:
        self.integers += other.integers
        self.compact += other.compact
        self.short += other.short
        self.short_days |= other.short_days
        self.dates += other.dates
        self.unordered |= other.unordered
        self.yearless |= other.yearless
        for kind, example in other.examples.items():
            self._note(kind, pa.array([example]))

    @property
    def is_partial(self) -> bool:
        """Whether more rows could change the reading although none of them is unreadable."""
        has_short_years = any(year < 100 for _, _, year in self.unordered)
        return bool(self.yearless) or has_short_years or not (self.dates or self.integers)

    def _note(self, kind: str, texts: pa.Array) -> None:
        if len(texts):
            least = pc.min(texts).as_py()[:200]
            self.examples[kind] = min(least, self.examples.get(kind, least))


def _distinct(parts: dict, *names: str) -> dict[tuple[int, ...], int]:
    """Return each combination of these parts, with a row that has it."""
    columns = np.broadcast_arrays(*(np.asarray(parts.get(name, 1), np.int64) for name in names))
    rows = np.unique(sum(column << 16 * at for at, column in enumerate(columns)), return_index=True)[1]
    return {tuple(int(column[row]) for column in columns): int(row) for row in rows}


def take_census(
    batches: Iterable[pa.RecordBatch], names: Sequence[str], zone: Zone, time_format: str | None
) -> Iterator[TimeCensus]:
    census = TimeCensus()
    for batch in batches:
        census.count(time_values([batch[name] for name in names], zone), time_format)
    yield census


def given_format(settings: Settings) -> str | None:
    name = (settings.time_format or "").strip().lower()
    return name if name in NAMED_FORMATS else settings.time_format


def needs_census(kind: pa.DataType, settings: Settings) -> bool:
    """Say whether the values, and not just their type and the options, decide how they are read."""
    given = given_format(settings)
    return not pa.types.is_temporal(kind) and given not in (TICKS, EXCEL, *EPOCHS)


def choose_reader(name: str, kind: pa.DataType, census: TimeCensus, settings: Settings) -> TimeReader:
    """Raise unless there is exactly one way to read the column."""
    time_format, unit = given_format(settings), settings.time_unit
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        if time_format == TICKS:
            raise SettingsError(f"--time-format is {TICKS}, but {name} holds dates. Leave it out.")
        is_timed = pa.types.is_timestamp(kind)
    elif not (is_text(kind) or pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)):
        raise InputError(
            f"{name} is {kind}, but times must be whole numbers, dates, timestamps or text. Check --time-col."
        )
    elif is_common(time_format):
        is_timed = "timed" in census.examples and (census.dates >= census.integers or time_format is not None)
        if time_format is None and not (is_timed and unit is None):
            time_format = detect_time_format(census, name)
            if time_format is None and not census.dates:
                return TimeReader(_clock_for_no_times(settings), None, Zone.of(settings.time_zone))
    else:
        is_pattern = time_format not in NAMED_FORMATS
        is_timed = time_format in EPOCHS or (is_pattern and "hour" in spellings_of(time_format)[0].parts)
    if time_format == TICKS:
        if unit is not None:
            raise SettingsError(
                f"--time-unit is {unit}, but {name} holds plain integers. Leave it out or, if they are a "
                f"spreadsheet's dates or Unix times, add --time-format with one of {', '.join([EXCEL, *EPOCHS])}."
            )
        return TimeReader(Clock(), TICKS, Zone.of("UTC"))
    if is_timed and unit is None:
        period = settings.max_period.micros or DAY if isinstance(settings.max_period, Duration) else DAY
        raise SettingsError(
            f"{name} holds dates with times, so say how long a tick is: try --time-unit "
            f"{next(word for least, word in _UNITS if period >= least)}. Gaps are counted in ticks, and "
            "without --basket-col the events of one tick are one transaction."
        )
    clock = Clock(unit or Duration(DAY), settings.time_zone)
    first_day = _first_day(census, name, settings) if census.yearless else None
    return TimeReader(clock, time_format, Zone.of(clock.zone), unit is None, first_day)


def detect_time_format(census: TimeCensus, name: str) -> str | None:
    """Return the --time-format that the values call for, or None if they need none."""
    if census.dates >= max(census.integers, 1):
        return _order(census.unordered) if census.unordered else None
    # Six digits may read as a date by chance, so it takes several days, and the step from one month to another.
    days = census.short_days if census.short == census.integers else set()
    is_short = len(days) >= _FEWEST_SHORT_DAYS and len({day[:4] for day in days}) > 1
    if is_short or (census.integers and census.compact == census.integers):
        # As ticks, 20240131 and 20240201 would lie 70 apart.
        example = min(days) if is_short else census.examples["compact"]
        pattern = {6: "yyMMdd", 8: "yyyyMMdd"}.get(len(example.partition(".")[0]), "yyyyMMddHHmmss")
        raise InputError(
            f"Every time in {name} reads as a date, such as {example}. Add --time-format {pattern} "
            f"if they are dates, or --time-format {TICKS} if they are plain numbers."
        )
    if census.integers:
        return TICKS
    if "other" in census.examples:
        example = census.examples["other"]
        general = "Check --time-col, or add --time-format with a pattern such as 'dd/MM/yyyy HH:mm'."
        raise InputError(f"No value in {name} reads as a time: one is {example!r}. {advice_for(example) or general}")
    return None


def advice_for(example: str) -> str | None:
    """Return the remedy for an unreadable time of a kind that we know."""
    if re.fullmatch(r"[1-7]\d{4}[.,]\d+", example):
        return f"If these are Excel's serial dates, add --time-format {EXCEL} and a --time-unit."
    if re.fullmatch(r"\d{9,10}\.\d+", example):
        return "If these are Unix times, add --time-format epoch-seconds and a --time-unit."
    if (mark := re.search(r"\d:\d\d.*?\b([A-Z]{3,5})\b", example)) and mark[1] not in ("UTC", "GMT"):
        return f"If {mark[1]} names a zone, give that zone with --time-zone, such as Europe/Berlin for CET."
    if re.match(r"\W*\d\d?(?:[-/. ]| de )+[^\W\d]{3}", example) and not spellings_of(None)[1].match(example):
        return "Month names must be English: write the months as numbers. --bad-rows skip would lose whole months."
    if re.match(r"\d\d?(?:[-/]\d\d?|\.\d\d?\.)(?: |$)", example):
        return "With no year, give a --time-format such as 'MM-dd HH:mm:ss.SSS', and the first day with --start."
    return None


def _order(dates: dict[tuple[int, ...], str]) -> str:
    day_first = [text for (a, b, _), text in dates.items() if b <= 12 < a <= 31]
    month_first = [text for (a, b, _), text in dates.items() if a <= 12 < b <= 31]
    if day_first and month_first:
        raise InputError(
            f"The dates mix day-first ({min(day_first)!r}) and month-first ({min(month_first)!r}). Write them all "
            "one way. If the few of one kind are mistakes, add --bad-rows skip and --time-format with the other."
        )
    if not day_first and not month_first:
        raise InputError(
            f"Dates such as {min(dates.values())!r} may be day-first or month-first. "
            f"Add --time-format {DAY_FIRST} or --time-format {MONTH_FIRST}."
        )
    firsts, _, lasts = (set(numbers) for numbers in zip(*dates, strict=True))
    # 24/03/15 also reads year-first. Whichever number is the year takes few values.
    if day_first and max(lasts) <= 31 and len(firsts) <= 2 * len(lasts):
        raise InputError(
            f"Dates such as {min(day_first)!r} may be day-first or year-first. "
            f"Add --time-format {DAY_FIRST}, or a pattern such as yy/MM/dd."
        )
    return DAY_FIRST if day_first else MONTH_FIRST


def _first_day(census: TimeCensus, name: str, settings: Settings) -> date:
    """A log with no years begins after its longest silence, in the year that puts --start in it or before it."""
    if settings.start is None:
        raise SettingsError(
            f"The times in {name} have no year, such as {census.examples['yearless']!r}. "
            "Give the first day to mine with --start, as YYYY-MM-DD, and they take their year from it."
        )
    clock = Clock(Duration(DAY), settings.time_zone)
    start = date.fromisoformat(clock.label(clock.bound(settings.start, "start")))
    year = [date(_LEAP_YEAR, 1, 1) + timedelta(day) for day in range(366)]
    seen = [at for at, day in enumerate(year) if (day.month, day.day) in census.yearless] or [0]
    silences = [(at - before - 1) % 366 for before, at in zip([seen[-1], *seen], seen, strict=False)]
    if max(silences) < 28:
        return start
    first = seen[silences.index(max(silences))]
    wait = (first - year.index(start.replace(_LEAP_YEAR))) % 366
    # Any day of the silence will do, so a few early ones make up for leap years.
    return start + timedelta((wait if wait <= max(silences) else wait - 366) - 3)


def _clock_for_no_times(settings: Settings) -> Clock:
    """An empty input is no error, so take the kind of time that the other options expect."""
    lengths = [length for length in vars(settings).values() if isinstance(length, Duration)]
    if not lengths and all(re.match(INTEGER, bound or "0") for bound in (settings.start, settings.end)):
        return Clock()
    return Clock(settings.time_unit or Duration(DAY), settings.time_zone)
