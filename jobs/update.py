"""spark-submit jobs/update.py STATE [INPUT...] takes the arguments of `pfspark update`."""

import sys
from pathlib import Path

# Last, so that an installed or shipped pfspark wins over the checkout that this file may lie in.
sys.path.append(str(Path(__file__).resolve().parent.parent))

from pfspark.cli.main import main

sys.exit(main(["update", *sys.argv[1:]]))
