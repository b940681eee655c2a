"""Finds the Spark session that the command runs in, or starts one when it is first needed."""

from __future__ import annotations

import contextlib
import importlib.util
import math
import os
import signal
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

from pyspark.sql import SparkSession

import pfspark
from pfspark.engines.local.memory import usable_memory
from pfspark.engines.spark import executors
from pfspark.engines.spark.cache import FrameCache
from pfspark.engines.spark.engine import SparkEngine
from pfspark.engines.spark.jvm import own_jvm
from pfspark.engines.spark.launch import is_hosted, is_submitted
from pfspark.errors import SetupError
from pfspark.kernel import ahead
from pfspark.kernel.signatures import STEPS
from pfspark.mining.search import expect_search
from pfspark.options.settings import Settings
from pfspark.progress import Journal
from pfspark.storage.base import Storage
from pfspark.storage.paths import is_uri
from pfspark.storage.stores import storage_for

_SHORT_RUN_BYTES = 32 * 2**20
# What is left of a socket's longest path after Spark's name for it.
_LONGEST_SOCKET_FOLDER = 61


def _running_session() -> SparkSession | None:
    with contextlib.suppress(Exception):  # "There is none" is an error of a different class in each version.
        return SparkSession.active()
    return None


def _is_local(master: str | None) -> bool:
    return (master or "local").split("[")[0] == "local"


def _mute_spark() -> None:
    # None of our values passes through pandas.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)
    # Spark 4 logs each failed query as JSON before raising it. Its loggers must be of its own class.
    if importlib.util.find_spec("pyspark.logger"):
        from pyspark.logger import PySparkLogger

        for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
            PySparkLogger.getLogger(name).disabled = True


@contextlib.contextmanager
def _keeping_ctrl_c() -> Iterator[None]:
    """PySpark installs a handler that calls into the JVM, from inside the call that Ctrl-C interrupts."""
    handler = signal.getsignal(signal.SIGINT)
    yield
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, handler)


class CommandEngine(SparkEngine):
    """Starts its session at first use, so that a faulty command fails before that. It stops only what it started."""

    def __init__(self, settings: Settings) -> None:
        self.cache = FrameCache(settings.work_dir, self.storage)
        self._settings, self._input_bytes = settings, math.inf
        self._on_exit = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._on_exit:
            self.close()

    @cached_property
    def spark(self) -> SparkSession:  # type: ignore[override]
        if self._settings.inputs:
            ahead.start(STEPS, portable=True)
            expect_search(self._settings, self, due_dates=bool(self._settings.state))
        if running := _running_session():
            return running
        with Journal().step("start Spark"), _keeping_ctrl_c():
            return self._start()

    @property
    def _is_ours(self) -> bool:
        """Whether the session will be one in local mode that this engine starts."""
        return not (self._settings.master or is_submitted() or is_hosted() or _running_session())

    def admit(self, size: float) -> None:
        self._input_bytes = size

    def storage(self, path: str) -> Storage:
        # Under a cluster's file system, a plain path is not on this disk.
        return storage_for(path) if self._is_ours and not is_uri(path) else super().storage(path)

    def _start(self) -> SparkSession:
        _mute_spark()
        master = self._settings.master or ""
        if is_hosted():
            return SparkSession.builder.getOrCreate()
        if master.startswith("sc://"):
            return self._stopped_on_exit(SparkSession.builder.remote(master))
        if importlib.util.find_spec("py4j") is None:
            raise SetupError(
                "pyspark-client cannot start Spark. Give a Spark Connect server with --master sc://HOST:PORT, "
                "or install pfspark's [spark] extra in its place."
            )
        is_short = self._input_bytes <= _SHORT_RUN_BYTES
        with contextlib.nullcontext() if is_submitted() else own_jvm(master or "local[*]", is_short):
            spark = self._stopped_on_exit(self._configured())
        if _is_local(spark.sparkContext.master):
            self._on_exit.enter_context(executors.warming_workers(SparkEngine(spark)))
        else:
            executors.ship_wheel(spark)
            executors.check_packages(spark)
        return spark

    def _stopped_on_exit(self, builder: Any) -> SparkSession:
        spark = builder.getOrCreate()
        self._on_exit.callback(spark.stop)
        return spark

    def _configured(self) -> Any:
        """Fill in only what the user's Spark settings leave open."""
        from pyspark import SparkConf, SparkContext

        launch = SparkConf(loadDefaults=False)
        if not is_submitted():
            launch.set("spark.driver.memory", f"{min(8192, max(1024, usable_memory() // 3 // 2**20))}m")
        SparkContext._ensure_initialized(conf=launch)
        conf = SparkConf()
        # Tables and Spark's own sinks spell times in it, so it must not be the machine's.
        conf.setIfMissing("spark.sql.session.timeZone", self._settings.time_zone)
        if self._settings.master:
            conf.setMaster(self._settings.master)
        defaults = {
            "spark.app.name": "pfspark",
            "spark.log.level": "WARN",
            "spark.ui.showConsoleProgress": "false",
            # A worker holds a batch or two of blocks beside its task's memory, and the default is 64 MB.
            "spark.sql.execution.arrow.maxBytesPerBatch": "8m",
        }
        places = (*self._settings.inputs, self._settings.output, self._settings.rules, self._settings.changes)
        if any(place and place.startswith("table:") for place in places):
            # Spark's default catalog forgets its tables when the process ends.
            defaults["spark.sql.catalogImplementation"] = "hive"
        if _is_local(conf.get("spark.master")):
            os.environ["PYSPARK_PYTHON"] = sys.executable
            defaults |= {
                "spark.log.level": "ERROR",
                "spark.ui.enabled": "false",
                "spark.sql.shuffle.partitions": str(4 * (os.cpu_count() or 1)),
                "spark.executorEnv.PYTHONPATH": _import_path(),
                **unix_sockets(self._on_exit.enter_context(tempfile.TemporaryDirectory(prefix="pf"))),
            }
        for key, value in defaults.items():
            conf.setIfMissing(key, value)
        return SparkSession.builder.config(conf=conf)


def unix_sockets(folder: str) -> dict[str, str]:
    """Keep Spark 4.1+ off TCP, where Linux can stall a worker for good once both directions are full."""
    if os.name != "posix" or len(os.fsencode(folder)) > _LONGEST_SOCKET_FOLDER:
        return {}
    return {"spark.python.unix.domain.socket.enabled": "true", "spark.python.unix.domain.socket.dir": folder}


def _import_path() -> str:
    """Local workers must find this very pfspark, even when it runs from a checkout."""
    return os.pathsep.join(filter(None, [os.path.dirname(pfspark.__path__[0]), os.environ.get("PYTHONPATH")]))
