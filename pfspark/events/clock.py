"""What a tick means: the way between dates, durations and the integers that are mined.

Saved state holds ticks, so their numbering must never change:

- A unit of N months: the months since January 1970 in the zone's calendar, floor-divided by N.
- A unit of N days: the days since 1970-01-01 in the zone's calendar, floor-divided by N. When N
  is whole weeks, days count from Monday 1969-12-29.
- Any other unit: the microseconds since 1970-01-01 00:00 UTC plus the zone's winter offset in
  2020, floor-divided by the unit. The offset is one constant, so that ticks stay equally long
  and consecutive through a DST change.
"""

from __future__ import annotations

import calendar
import math
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from pfspark.errors import SettingsError
from pfspark.options.declare import flag
from pfspark.options.quantities import DAY, SECOND, Duration, duration

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_SPANS = ((DAY, "d"), (3600 * SECOND, "h"), (60 * SECOND, "min"), (SECOND, "s"), (1000, "ms"), (1, "us"))


@dataclass(frozen=True)
class Clock:
    """Ticks of `unit` in `zone`. With no unit, times are plain integers.

    An `option` argument is the setting's name, such as `max_period`, for error messages.
    """

    unit: Duration | None = None
    zone: str = "UTC"

    @property
    def sql_type(self) -> str:
        """The Spark type of `moments`."""
        if self.unit is None:
            return "long"
        return "date" if self.unit.micros % DAY == 0 else "timestamp"

    @property
    def shift(self) -> int:
        """What is added before dividing by the unit: days for a date, microseconds for a timestamp."""
        if self.unit is None or self.unit.months:
            return 0
        if self.sql_type == "date":
            return 3 if self.unit.micros % (7 * DAY) == 0 else 0
        seasons = (datetime(2020, month, 1, tzinfo=ZoneInfo(self.zone)) for month in (1, 7))
        return min(moment.utcoffset() or timedelta() for moment in seasons) // _MICROSECOND

    def ticks(self, amount: int | Duration, option: str) -> int:
        """Return an amount in whole ticks, rounded down."""
        return math.floor(self.fraction(amount, option))

    def fraction(self, amount: int | Decimal | Duration, option: str) -> Fraction:
        if not isinstance(amount, Duration):
            return Fraction(amount)
        if self.unit is None:
            raise SettingsError(
                f"{_flag(option)} is {amount}, but the times are plain integers. Give a number of ticks, "
                "or add a --time-unit and --time-format excel for spreadsheet dates, or epoch-seconds for Unix times."
            )
        if bool(amount.months) != bool(self.unit.months):
            remedy = "months, such as 3mo" if self.unit.months else "days, such as 30d"
            raise SettingsError(
                f"{_flag(option)} is {amount}, but a tick is {self.unit} and months differ in length. "
                f"Give it in {remedy}."
            )
        return Fraction(amount.months or amount.micros, self.unit.months or self.unit.micros)

    def bound(self, text: str, option: str) -> int:
        """Return the tick of a `start` or `end`. A bare date or month, as an end, is its last tick."""
        text = text.strip()
        if self.unit is None:
            if not re.fullmatch(r"[+-]?\d+", text) or not -(2**63) < int(text) < 2**63:
                raise SettingsError(
                    f"{_flag(option)} is {text!r}, but the times are plain integers. Give a whole number."
                )
            return int(text)
        try:
            return self._tick(self._moment(text, last=option.lstrip("-") == "end"))
        except (ValueError, OverflowError):
            raise SettingsError(
                f"{_flag(option)} is {text!r}, but the times are dates. Give one such as 2024-03-31 or "
                "'2024-03-31 14:00', or now, today or yesterday. To go back from one, write now-10min."
            ) from None

    def window_start(self, end: int, window: int | Duration) -> int:
        """Return the first tick of the stretch of length `window` whose last tick is `end`."""
        if isinstance(window, Duration) and window.months and self.unit and not self.unit.months:
            after = self._beginning(end + 1)
            year, month = divmod(max(after.year * 12 + after.month - 1 - window.months, 24), 12)
            day = min(after.day, calendar.monthrange(year, month + 1)[1])
            start = self._tick(after.replace(year, month + 1, day).astimezone(UTC) - _MICROSECOND) + 1
        else:
            start = end + 1 - self.ticks(window, "window")
        if start > end:
            raise SettingsError(f"--window is {window}, which is less than one tick. Give a longer one.")
        return start

    def label(self, tick: int) -> str:
        """Return the tick's beginning as text that `bound` reads back."""
        if self.unit is None:
            return str(tick)
        moment = self._beginning(int(tick))
        if self.sql_type == "date":
            return moment.date().isoformat()
        if moment.utcoffset() == moment.replace(fold=1 - moment.fold).utcoffset():
            moment = moment.replace(tzinfo=None)
        whole_minutes = self.unit.micros % (60 * SECOND) == 0 and moment.second == 0
        return moment.isoformat(" ", "minutes" if whole_minutes else "auto")

    def span(self, ticks: float) -> str:
        """Return a number of ticks for people to read: `6 d`, `1 d 3 h`, `2.5 h`."""
        if self.unit is None:
            return _number(ticks)
        if self.unit.months:
            return f"{_number(ticks * self.unit.months)} mo"
        if self.unit.micros % (7 * DAY) == 0:
            return f"{_number(ticks * (self.unit.micros // (7 * DAY)))} w"
        spans = [span for span in _SPANS if span[0] > self.unit.micros]
        spans.append(next(span for span in _SPANS if self.unit.micros % span[0] == 0))
        if ticks != int(ticks) or ticks <= 0:
            micros = ticks * self.unit.micros
            size, name = next((span for span in spans if span[0] <= micros), spans[-1])
            return f"{_number(micros / size)} {name}"
        rest, parts = int(ticks) * self.unit.micros, []
        for size, name in _SPANS:
            count, rest = divmod(rest, size)
            if count:
                parts.append(f"{count} {name}")
        return " ".join(parts)

    def option(self, ticks: int) -> str:
        """Return a number of ticks as one would type it after --max-period."""
        if self.unit is None or ticks == 0:
            return str(ticks)
        return str(Duration(self.unit.micros * int(ticks), self.unit.months * int(ticks)))

    def moments(self, ticks: np.ndarray) -> pa.Array:
        """Return each tick's beginning, as `sql_type`."""
        import numpy as np
        import pyarrow as pa

        from pfspark.arrays import to_arrow

        ticks = ticks.astype(np.int64, copy=False)
        if self.unit is None:
            return to_arrow(ticks)
        if self.sql_type == "timestamp":
            return to_arrow(ticks * self.unit.micros - self.shift, pa.timestamp("us", "UTC"))
        if self.unit.months:
            days = (ticks * self.unit.months).astype("datetime64[M]").astype("datetime64[D]")
        else:
            days = ticks * (self.unit.micros // DAY) - self.shift
        return to_arrow(days.astype(np.int32), pa.date32())

    def _moment(self, text: str, last: bool) -> datetime:
        zone = ZoneInfo(self.zone)
        days = 1
        if earlier := re.fullmatch(r"(.*\S)\s*-\s*(\d+\s*[a-z]+)", text, re.IGNORECASE):
            moment, step = self._moment(earlier[1], last), duration(earlier[2])
            if step.months:
                raise ValueError(text)
            # Whole days go by the calendar, also across a clock change.
            return moment.astimezone(UTC if step.micros % DAY else zone) - step.micros * _MICROSECOND
        if text.lower() == "now":
            return datetime.now(UTC)
        if text.lower() in ("today", "yesterday"):
            day = datetime.now(zone).date() - timedelta(text.lower() == "yesterday")
        elif re.fullmatch(r"\d{4}-\d\d", text):
            day = date.fromisoformat(f"{text}-01")
            days = calendar.monthrange(day.year, day.month)[1]
        elif re.fullmatch(r"\d{4}-\d\d-\d\d|\d{8}", text):
            day = date.fromisoformat(text)
        elif text.isdigit():
            # fromisoformat would take a long Unix time for a date and an hour.
            raise ValueError(text)
        else:
            moment = datetime.fromisoformat(text)
            return moment if moment.tzinfo else moment.replace(tzinfo=zone)
        if last:
            return datetime.combine(day + timedelta(days), time(), zone).astimezone(UTC) - _MICROSECOND
        return datetime.combine(day, time(), zone)

    def _tick(self, moment: datetime) -> int:
        assert self.unit is not None
        if self.sql_type == "timestamp":
            return ((moment - _EPOCH) // _MICROSECOND + self.shift) // self.unit.micros
        day = moment.astimezone(ZoneInfo(self.zone)).date()
        if self.unit.months:
            return ((day.year - 1970) * 12 + day.month - 1) // self.unit.months
        return ((day - _EPOCH.date()).days + self.shift) // (self.unit.micros // DAY)

    def _beginning(self, tick: int) -> datetime:
        assert self.unit is not None
        zone = ZoneInfo(self.zone)
        if self.sql_type == "timestamp":
            return (_EPOCH + (tick * self.unit.micros - self.shift) * _MICROSECOND).astimezone(zone)
        if self.unit.months:
            years, month = divmod(tick * self.unit.months, 12)
            return datetime(1970 + years, month + 1, 1, tzinfo=zone)
        return _EPOCH.replace(tzinfo=zone) + timedelta(tick * (self.unit.micros // DAY) - self.shift)


def _flag(option: str) -> str:
    return flag(option.lstrip("-"))


def _number(amount: float) -> str:
    return str(int(amount)) if amount == int(amount) else f"{amount:.2f}".rstrip("0").rstrip(".")
