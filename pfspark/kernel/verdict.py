"""Lets Python put one itemset's gaps before a model."""

import numpy as np

from pfspark.kernel.jit import kernel
from pfspark.kernel.models.registry import judge


@kernel
def judge_gaps(model: int, gaps: np.ndarray, limits: np.ndarray) -> tuple[int, int, int]:
    return judge(model, gaps, limits[0])
