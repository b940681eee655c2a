"""What a run says about itself. The library only logs; the command decides how that looks."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

log = logging.getLogger("pfspark")
log.addHandler(logging.NullHandler())


@dataclass
class Journal:
    """Gathers a run's counts, warnings and seconds per step for its summary."""

    counts: dict[str, int] = field(default_factory=dict)
    facts: dict[str, object] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)

    def count(self, name: str, amount: int) -> None:
        self.counts[name] = self.counts.get(name, 0) + amount

    def note(self, message: str) -> None:
        log.info("%s", message)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            log.warning("%s", message)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        log.info("%s", name, extra={"step": name})
        began = time.perf_counter()
        yield
        seconds = time.perf_counter() - began
        self.seconds[name] = round(self.seconds.get(name, 0) + seconds, 3)
        log.info("%s: done in %.2f s", name, seconds, extra={"step": name, "done": True})
