"""One Spark session for the whole run. PFSPARK_TEST_SPARK chooses another kind.

`connect` is Spark Connect with the limits of Databricks serverless, and `kryo` uses that serializer.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
os.environ["PYSPARK_PYTHON"] = sys.executable
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    kind = os.environ.get("PFSPARK_TEST_SPARK")
    builder = SparkSession.builder
    builder = builder.remote("local[2]") if kind == "connect" else builder.master("local[2]")
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.python.worker.faulthandler.enabled": "true",
        "spark.driver.memory": "2g",
        # Tests are short, so the optimising compiler would only take a core from them.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m",
    }
    if kind == "kryo":
        settings["spark.serializer"] = "org.apache.spark.serializer.KryoSerializer"
    session = builder.config(map=settings).getOrCreate()
    with pytest.MonkeyPatch.context() as patch:
        if kind == "connect":
            from tests import serverless

            serverless.restrict(patch, session)
            serverless.supply_work_dir(patch, tmp_path_factory.mktemp("work"))
        yield session
    session.stop()


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which is not part of the repository."""
    folder = Path(os.environ.get("PFSPARK_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("The public data sets are absent. Set PFSPARK_DATA to their folder.")
    return folder


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """A standalone cluster whose Python lacks pfspark, and whose home cannot be written."""
    from jobs.local_cluster import local_cluster
    from tests.shipping import homeless

    with local_cluster(tmp_path_factory.mktemp("cluster"), homeless(tmp_path_factory.mktemp("temp"))) as running:
        yield running
