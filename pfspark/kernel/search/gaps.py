"""From a pattern's occurrences to its gaps, and from those to its measures."""

import numpy as np

from pfspark.kernel.bits import lowest_bit, prefetch
from pfspark.kernel.jit import inline, routine
from pfspark.kernel.models.registry import judge
from pfspark.kernel.records import PASS, PRUNE, Record
from pfspark.kernel.search.columns import Pair, shared_word
from pfspark.kernel.search.space import Extras, Space
from pfspark.kernel.search.widest import widest_gap


@inline
def add_gap(tick: int, previous: int, gaps: np.ndarray, count: int) -> int:
    """Write the gap to `tick`, and keep it unless the tick repeats."""
    gaps[np.uint64(count)] = tick - previous
    return count + (tick != previous)


@routine
def gaps_of_rows(ticks: np.ndarray, members: np.ndarray, limits: Record, gaps: np.ndarray) -> int:
    """Fill `gaps` for the rows `members`, and return how many there are."""
    previous, count = limits.origin, 0
    for i, row in enumerate(members):
        prefetch(ticks, members[min(i + 32, len(members) - 1)])
        count = add_gap(ticks[row], previous, gaps, count)
        previous = ticks[row]
    gaps[count] = limits.end - previous
    return count + 1


@routine
def gaps_of_bits(words: np.ndarray, pair: Pair, limits: Record, gaps: np.ndarray) -> int:
    """Fill `gaps` for the rows in both columns, and return how many there are."""
    previous, count = limits.origin, 0
    for at in range(pair.width):
        word = shared_word(words, pair.left, pair.right, at)
        while word:
            tick = words[np.uint64(pair.ticks + 64 * at + lowest_bit(word))]
            count = add_gap(tick, previous, gaps, count)
            previous = tick
            word &= word - 1
    gaps[count] = limits.end - previous
    return count + 1


@routine
def measure_gaps(target: Record, gaps: np.ndarray, run: Record, limits: Record, extras: Extras) -> None:
    widest = 0
    for i in range(len(gaps)):
        widest = max(widest, gaps[i])
    target.periodicity = widest
    if widest > limits.longest_gap or len(gaps) - 1 < limits.min_ticks:
        target.verdict = PRUNE
    elif extras is not None:
        target.verdict, target.value, target.scale = judge(run.model, gaps, limits)
    else:
        target.verdict, target.value, target.scale = PASS, 0, 1


@inline
def copy_measures(target: Record, source: Record) -> None:
    target.support, target.periodicity, target.verdict = source.support, source.periodicity, source.verdict
    target.value, target.scale = source.value, source.scale


@inline
def measure_extension(
    target: Record, support: int, node: Record, other: Record, space: Space, run: Record, limits: Record, extras: Extras
) -> None:
    """Measure the `support` rows that `node` shares with the bit column of `other`."""
    target.support, pair = support, Pair(node.column, other.data, node.width, node.ticks)
    if support == node.support:
        copy_measures(target, node)
    elif support == other.support:
        copy_measures(target, other)
    elif extras is not None and run.all_gaps:
        count = gaps_of_bits(space.words, pair, limits, space.gaps)
        measure_gaps(target, space.gaps[:count], run, limits, extras)
    else:
        floor = max(node.periodicity, other.periodicity)
        widest = max(floor, limits.longest_gap) if run.defers else floor
        if widest < limits.end - limits.origin:
            widest = widest_gap(space.words, pair, widest, space.reach, limits)
        target.periodicity = floor if run.defers else widest
        target.verdict = PASS if widest <= limits.longest_gap else PRUNE
