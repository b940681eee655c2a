"""Runs one PAMI miner, and prints its seconds without Python's start-up: CLASS INPUT OUTPUT LIMIT..."""

import importlib
import json
import sys
import time

if __name__ == "__main__":
    module, source, target, *limits = sys.argv[1:]
    miner_class = getattr(importlib.import_module(f"PAMI.{module}"), module.rpartition(".")[2])
    sys.setrecursionlimit(100_000)
    began = time.perf_counter()
    miner = miner_class(source, *map(json.loads, limits))
    miner.mine()
    miner.save(target)
    print(f"Total time ~ {1000 * (time.perf_counter() - began):.0f} ms")
