"""Runs the suites named, or all, and prints a Markdown table for each."""

import argparse
import compileall
import os
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.inputs import Inputs
from benchmarks.timing import ROOT, print_table

# Those that need no session in this process come first, so that no JVM idles beside them.
SUITES = {
    **dict.fromkeys(["peers", "models", "agreement", "cores"], "versus"),
    **dict.fromkeys(["pyfim_closed", "pyfim_all"], "c_miners"),
    **dict.fromkeys(["rhythms", "series", "intervals"], "rhythms"),
    **dict.fromkeys(["memory", "ceiling", "skew", "extremes", "shards"], "strain"),
    **dict.fromkeys(["sales", "release"], "sales"),
    **dict.fromkeys(["watch", "sales_slides"], "watch"),
    **dict.fromkeys(["significance", "values"], "weights"),
    "first_run": "compiling",
    "papers": "papers",
    "grouping": "sales",
    **dict.fromkeys(["start", "floors", "mllib"], "on_spark"),
    "transform": "weights",
    "suggest": "suggesting",
    **dict.fromkeys(["features", "shapes", "formats", "events", "updates"], "features"),
    **dict.fromkeys(["slides", "slides_in_process", "ageing"], "slides"),
    "sales_slides_on_spark": "watch",
}

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("suites", nargs="*", help=", ".join(SUITES))
data = os.environ.get("PFSPARK_DATA", ROOT.parent / "shared" / "data")
parser.add_argument("--data", type=Path, default=data, help="the folder of public data sets")
work = Path(tempfile.gettempdir()) / "pfspark-benchmarks"
parser.add_argument("--work", type=Path, default=work, help="where to keep generated inputs")
parser.add_argument("--seed", type=int, default=1)
arguments = parser.parse_args()
if unknown := set(arguments.suites) - set(SUITES):
    parser.error(f"there is no suite {unknown.pop()}")
if not (arguments.data / "baskets").is_dir():
    parser.error(f"{arguments.data} has no baskets folder. docs/benchmarks.md lists the data sets.")
arguments.work.mkdir(parents=True, exist_ok=True)
# An install has its bytecode, and so do the peers.
for root in filter(None, [ROOT, os.environ.get("PFSPARK_RELEASE")]):
    compileall.compile_dir(Path(root) / "pfspark", quiet=1)

for name in arguments.suites or SUITES:
    suite = getattr(import_module(f"benchmarks.{SUITES[name]}"), name)
    print_table(suite.__doc__, suite(Inputs(arguments.data.resolve(), arguments.work.resolve(), arguments.seed)))
