"""Transactions in memory, as flat arrays."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa


class Baskets(NamedTuple):
    """Row `i` happened at `ticks[i]`, and holds `vocabulary[codes[offsets[i]:offsets[i + 1]]]`.

    Rows come in any order, and a row may repeat a code. The vocabulary holds each value once,
    in any order, with no nulls and with text already trimmed and normalised.
    """

    ticks: np.ndarray  # int64
    offsets: np.ndarray  # int64, starting at 0
    codes: np.ndarray  # int32
    vocabulary: pa.Array
