"""Reads basket text into memory, without Spark."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from pfspark.io.basket_dialect import Dialect, dialects_of
from pfspark.io.basket_parser import Block, blocks_of, parse, unpacked
from pfspark.io.basket_tally import settle
from pfspark.io.sources import Source, reading
from pfspark.miner.arrays import strings
from pfspark.miner.baskets import Baskets, join
from pfspark.miner.local import cores
from pfspark.progress import Journal
from pfspark.settings import Settings


def read_baskets(source: Source, settings: Settings, journal: Journal, first_tick: int = 1) -> Baskets:
    """Return the source's rows in line order. Rows with no time are numbered from `first_tick`."""
    dialects = dialects_of(source, settings, journal)
    blocks: list[list[Block]] = [[] for _ in source.files]
    for index, block in _parsed(source, dialects, settings.shards or cores()):
        blocks[index].append(block)
    tallies = [[block.tally for block in own] for own in blocks]
    numberings = settle(source.files, dialects, tallies, settings, journal, first_tick)
    parts = [
        block.placed(place, numbering.names)
        for own, numbering in zip(blocks, numberings, strict=True)
        for block, place in zip(own, numbering.places, strict=True)
    ]
    if not parts:
        return Baskets(np.empty(0, np.int64), np.zeros(1, np.int64), np.empty(0, np.int32), strings([]))
    return join(parts)


def _parsed(source: Source, dialects: list[Dialect], threads: int) -> Iterator[tuple[int, Block]]:
    """Yield each block with its file's index, in order, reading only a little ahead of the threads."""
    pending: deque[tuple[int, Future[Block]]] = deque()
    with reading(), ThreadPoolExecutor(threads) as pool:
        for index, (file, dialect) in enumerate(zip(source.files, dialects, strict=True)):
            skip = dialect.skip
            for data in blocks_of(unpacked(source.storage.read(file.path), file.path), dialect.encoding):
                pending.append((index, pool.submit(parse, data, dialect, skip)))
                skip = 0
                if len(pending) > 2 * threads:
                    owner, future = pending.popleft()
                    yield owner, future.result()
        yield from ((owner, future.result()) for owner, future in pending)
