"""Reshapes transactions: counts their items, recodes them, and finds each item's runs."""

import numpy as np

from pfspark.kernel.jit import kernel
from pfspark.kernel.sorting import sort_distinct


@kernel
def number_items(items: np.ndarray, low: int, known: np.ndarray, codes: np.ndarray, distinct: np.ndarray) -> int:
    """List the `distinct` items, and give each item its place there. Return how many there are.

    Requires a 0 in `known` for each number from `low` to the highest item.
    """
    found = 0
    for at in range(len(items)):
        slot = np.uint64(items[at] - low)
        if known[slot] == 0:
            distinct[found] = items[at]
            known[slot] = found = found + 1
        codes[at] = known[slot] - 1
    return found


@kernel
def count_supports(offsets: np.ndarray, codes: np.ndarray, last_row: np.ndarray, supports: np.ndarray) -> None:
    """Add to each code's support the rows that hold it. Requires `last_row` to be all -1."""
    for row in range(len(offsets) - 1):
        for code in codes[offsets[row] : offsets[row + 1]]:
            supports[np.uint32(code)] += last_row[np.uint32(code)] != row
            last_row[np.uint32(code)] = row


@kernel
def recode_rows(
    chosen: np.ndarray, offsets: np.ndarray, codes: np.ndarray, mapping: np.ndarray, ordered: bool, required: int,
    last_row: np.ndarray, scratch: np.ndarray, new_offsets: np.ndarray, new_codes: np.ndarray,
) -> None:  # fmt: skip
    """Write the `chosen` rows under new codes, each once. A code that maps to -1 is dropped.

    If `ordered`, codes ascend. A row that lacks one of the first `required` codes is left empty,
    and in the others code 0 stands for them all. Requires `last_row` to be all -1.
    """
    filled = new_offsets[0] = 0
    for i in range(len(chosen)):
        length = 0
        for code in codes[offsets[chosen[i]] : offsets[chosen[i] + 1]]:
            new = scratch[np.uint64(length)] = mapping[np.uint32(code)]
            length += (new >= 0) & (last_row[np.uint32(new + 1)] != i)
            last_row[np.uint32(new + 1)] = i
        target = new_codes[filled : filled + length]
        if ordered:
            sort_distinct(scratch, length, new_codes, filled)
        else:
            for at in range(length):
                target[at] = scratch[at]
        if required:
            length = length - required + 1 if length >= required and target[required - 1] < required else 0
            for at in range(1, length):
                target[at] = target[at + required - 1]
        filled += length
        new_offsets[i + 1] = filled


@kernel
def add_values(
    chosen: np.ndarray, offsets: np.ndarray, codes: np.ndarray, values: np.ndarray, mapping: np.ndarray,
    new_offsets: np.ndarray, new_codes: np.ndarray, places: np.ndarray, new_values: np.ndarray,
) -> None:  # fmt: skip
    """Add each value of the `chosen` rows to the place that `recode_rows` gave its code."""
    for i in range(len(chosen)):
        if new_offsets[i] < new_offsets[i + 1]:
            for at in range(new_offsets[i], new_offsets[i + 1]):
                places[np.uint32(new_codes[at])] = at
            for cell in range(np.uint64(offsets[chosen[i]]), np.uint64(offsets[chosen[i] + 1])):
                new = mapping[np.uint32(codes[cell])]
                if new >= 0:
                    new_values[np.uint64(places[np.uint32(new)])] += values[cell]


@kernel
def find_runs(
    ticks: np.ndarray, offsets: np.ndarray, codes: np.ndarray, longest_gap: int, open_run: np.ndarray,
    runs: np.ndarray,
) -> int:  # fmt: skip
    """Cut each code's occurrences where a gap is over `longest_gap`. Return the number of runs.

    A run is (code, count, first, last). Requires rows in time order with no repeated code,
    and `open_run` all -1.
    """
    total = 0
    for row in range(len(ticks)):
        tick = ticks[row]
        for code in codes[offsets[row] : offsets[row + 1]]:
            at = open_run[np.uint32(code)]
            if at < 0 or tick - runs[np.uint64(at), 3] > longest_gap:
                at = open_run[code] = total
                runs[at, 0], runs[at, 1], runs[at, 2] = code, 0, tick
                total += 1
            runs[np.uint64(at), 1] += 1
            runs[np.uint64(at), 3] = tick
    return total
