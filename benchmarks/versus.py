"""pfspark against the other miners, without Spark. Every answer is compared in full."""

import math
import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pfspark
from benchmarks.inputs import Inputs, table_of
from benchmarks.peers import Answer, Timed, read_pami, run_pami, run_spmf
from benchmarks.timing import Row, command, flags, in_process, warm

WORKLOADS = {
    "T10I4D100K": (99, 5000),
    "retail": (88, 8816),
    "mushroom": (812, 2000),
    "chess": (1597, 160),
    "Quest 1M": (999, 25000),
}
MODEL_WORKLOADS = [
    ("Quest 1M", {"model": "stable", "min_support": 300, "max_period": 25000, "max_lability": 25000}),
    ("Quest 300k", {"model": "partial", "min_period_support": 150, "max_period": 2000}),
    ("Quest 300k", {"model": "ratio", "min_support": 150, "max_period": 2000, "min_ratio": 0.9}),
]
CROSS_CHECKS = {
    "SPPEclat": {"model": "stable", "min_support": 800, "max_period": 400, "max_lability": 800},
    "PPP_ECLAT": {"model": "partial", "min_period_support": 700, "max_period": 200},
    "GPFgrowth": {"model": "ratio", "min_support": 500, "max_period": 300, "min_ratio": 0.9},
}


def _arguments(path: Path, options: dict[str, Any], inputs: Inputs) -> list[object]:
    return ["mine", path, *flags(options), "--output", inputs.work / "pfspark.txt", "--overwrite"]


def _agreed(inputs: Inputs, *peers: Timed) -> Answer:
    ours = read_pami(inputs.work / "pfspark.txt")
    for peer in peers:
        if peer.answer != ours:
            raise SystemExit(f"{peer.name} disagrees on {len(peer.answer ^ ours):,} patterns of {len(ours):,}.")
    return ours


def _race(name: str, options: dict[str, Any], inputs: Inputs) -> Row:
    path = inputs.baskets(name)
    spmf = run_spmf(path, table_of(path).num_rows, options, inputs)
    pami = run_pami(path, options, inputs, to_beat=spmf.whole if spmf else math.inf)
    peers = list(filter(None, [spmf, pami]))
    arguments = _arguments(path, options, inputs)
    whole, inner = (warm(partial(run, *arguments), runs=5) for run in (command, in_process))
    return {
        "Data": name,
        "Limits": ", ".join(map(str, options.values())),
        "Patterns": len(_agreed(inputs, *peers)),
        "SPMF, s": spmf.whole if spmf else "none",
        "PAMI, s": pami.whole if pami else "slower",
        "Its miner": pami.name.split()[1] if pami else "",
        "Command, s": whole,
        "Command ratio": min(peer.whole for peer in peers) / whole,
        "Faster peer inside, s": min(peer.inner for peer in peers),
        "In process, s": inner,
        "In-process ratio": min(peer.inner for peer in peers) / inner,
    }


def peers(inputs: Inputs) -> Iterator[Row]:
    """Against SPMF and PAMI, file to file"""
    ratios = []
    for name, (min_support, max_period) in WORKLOADS.items():
        row = _race(name, {"min_support": min_support, "max_period": max_period}, inputs)
        ratios.append((row["Command ratio"], row["In-process ratio"]))
        yield row
    whole, inner = map(statistics.geometric_mean, zip(*ratios, strict=True))
    yield {"Data": "geometric mean", "Command ratio": whole, "In-process ratio": inner}


def models(inputs: Inputs) -> Iterator[Row]:
    """The other models against SPMF and PAMI"""
    return (_race(name, options, inputs) for name, options in MODEL_WORKLOADS)


def agreement(inputs: Inputs) -> Iterator[Row]:
    """The same patterns and measures as PAMI"""
    for name in ("T10I4D100K", "retail"):
        for miner, options in CROSS_CHECKS.items():
            in_process(*_arguments(inputs.baskets(name), options, inputs))
            peer = run_pami(inputs.baskets(name), options, inputs, only=miner)
            limits = ", ".join(map(str, options.values()))
            yield {"Data": name, "Peer": peer.name, "Limits": limits, "Patterns, all equal": len(_agreed(inputs, peer))}


def cores(inputs: Inputs) -> Iterator[Row]:
    """Two threads against one, on jobs that are mostly mining"""
    jobs = {
        "chess": {"min_support": 1000, "max_period": 400, "patterns": "maximal"},
        "Quest 1M": {"min_support": 20, "max_period": "50%", "patterns": "maximal"},
    }
    for name, options in jobs.items():
        mine = partial(pfspark.mine_local, table_of(inputs.baskets(name)), **options)
        one, two = (warm(partial(mine, shards=shards), runs=1) for shards in (1, 2))
        yield {
            "Data": name,
            "Limits": ", ".join(map(str, options.values())),
            "One, s": one,
            "Two, s": two,
            "Ratio": one / two,
        }
