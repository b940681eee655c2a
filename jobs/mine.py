"""spark-submit jobs/mine.py INPUT... takes the arguments of `pfspark mine`."""

import sys
from pathlib import Path

# Last, so that an installed or shipped pfspark wins over the checkout that this file may lie in.
sys.path.append(str(Path(__file__).resolve().parent.parent))

from pfspark.cli.main import main

sys.exit(main(["mine", *sys.argv[1:]]))
