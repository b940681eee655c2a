"""Start a standalone master and two workers on loopback, submit one job to them, and stop them.

    python jobs/local_cluster.py [spark-submit options] jobs/mine.py INPUT... [options]

The cluster's Python has this one's packages but not pfspark, which is shipped as a zip unless the
options hold --py-files or --archives. So a job that runs here is packaged well enough for a real cluster.
"""

import contextlib
import importlib.util
import os
import re
import secrets
import signal
import site
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Spark starts a speculative copy only on another host, so loopback goes by two names.
_WORKER_HOSTS = ("127.0.0.1", "localhost")
_START_SECONDS = 120


def site_packages(environment: Path) -> Path:
    return Path(sysconfig.get_path("purelib", "venv", {"base": environment}))


def bare_python(folder: Path, without: Sequence[str] = ()) -> Path:
    """Make an environment that links to this one's packages, but for pfspark and `without`."""
    venv.create(folder, symlinks=True)
    for packages in map(Path, site.getsitepackages()):
        for package in packages.glob("*"):
            link = site_packages(folder) / package.name
            # An editable install is a .pth file.
            if not (package.name.startswith(("pfspark", *without)) or package.suffix == ".pth" or link.exists()):
                link.symlink_to(package)
    return folder / "bin" / "python"


def zip_package(path: Path) -> Path:
    installed = importlib.util.find_spec("pfspark")
    package = Path(installed.origin).parent if installed and installed.origin else ROOT / "pfspark"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in package.rglob("*"):
            if "__pycache__" not in file.parts:
                archive.write(file, file.relative_to(package.parent))
    return path


@dataclass(frozen=True)
class Cluster:
    url: str
    folder: Path
    environment: Mapping[str, str]
    workers: Sequence[int]  # process ids

    def command(self, *arguments: object) -> list[str]:
        """Return the spark-submit line, which needs `environment`."""
        words = [str(argument) for argument in arguments]
        if not any(word.startswith(("--py-files", "--archives")) for word in words):
            words = ["--py-files", str(self.folder / "pfspark.zip"), *words]
        return [f"{self.environment['SPARK_HOME']}/bin/spark-submit", "--master", self.url, *words]


@contextlib.contextmanager
def local_cluster(folder: Path, variables: Mapping[str, str] | None = None) -> Iterator[Cluster]:
    """Run two workers, each with room for one executor of one core and 1 GB. Logs go to `folder`."""
    environment = _prepare(folder) | dict(variables or {})
    with contextlib.ExitStack() as running:

        def start(name: str, role: str, host: str, *arguments: object) -> subprocess.Popen[bytes]:
            launch = [f"{environment['SPARK_HOME']}/bin/spark-class", f"org.apache.spark.deploy.{role}"]
            words = [*launch, "--host", host, "--port", "0", "--webui-port", "0", *map(str, arguments)]
            with open(folder / f"{name}.log", "wb") as log:
                process = subprocess.Popen(words, env=environment, cwd=folder, stdout=log, stderr=log)
            running.enter_context(process)
            running.callback(process.terminate)
            return process

        master = start("master", "master.Master", "127.0.0.1")
        url = _await_line(master, folder / "master.log", r"Starting Spark master at (spark://[\d.:]+)")
        size = ("--cores", 1, "--memory", "1g")
        workers = {
            host: start(host, "worker.Worker", host, *size, "--work-dir", folder / host, url) for host in _WORKER_HOSTS
        }
        for host, worker in workers.items():
            _await_line(worker, folder / f"{host}.log", "(Successfully registered) with master")
        yield Cluster(url, folder, environment, [worker.pid for worker in workers.values()])


def _prepare(folder: Path) -> dict[str, str]:
    """Write the cluster's Python, code and settings, and return the variables that point at them."""
    pyspark = importlib.util.find_spec("pyspark")
    if pyspark is None or pyspark.origin is None:
        raise SystemExit("The cluster comes from the pyspark package. Install pfspark's [spark] extra.")
    python = str(bare_python(folder / "python"))
    zip_package(folder / "pfspark.zip")
    settings = {
        # Without a secret, any user of this machine could run code as us.
        "spark.authenticate": "true",
        "spark.authenticate.secret": secrets.token_hex(),
        "spark.master.rest.enabled": "false",
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.sql.shuffle.partitions": "4",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": len(_WORKER_HOSTS),
    }
    (folder / "conf").mkdir(mode=0o700)
    (folder / "conf" / "spark-defaults.conf").write_text("".join(f"{key} {settings[key]}\n" for key in settings))
    inherited = {name: value for name, value in os.environ.items() if not re.match("PYTHONPATH|(PY)?SPARK_", name)}
    return inherited | {
        "SPARK_HOME": os.path.dirname(pyspark.origin),
        "SPARK_CONF_DIR": str(folder / "conf"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_DAEMON_MEMORY": "256m",
        "SPARK_DAEMON_JAVA_OPTS": "-XX:TieredStopAtLevel=1",
        # Workers look for a Spark that was built from source unless they are told this.
        "SPARK_SCALA_VERSION": "2.13",
        "PYSPARK_PYTHON": python,
        "PYSPARK_DRIVER_PYTHON": python,
    }


def _await_line(process: subprocess.Popen[bytes], log: Path, pattern: str) -> str:
    deadline = time.monotonic() + _START_SECONDS
    while not (found := re.search(pattern, text := log.read_text(errors="replace"))):
        if process.poll() is not None or time.monotonic() > deadline:
            raise SystemExit(f"The cluster did not start. {log.name} ends:\n{text[-2000:]}")
        time.sleep(0.1)
    return found[1]


def main(arguments: Sequence[str]) -> int:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(__doc__)
        return 0
    if any(word.startswith("--properties-file") for word in arguments):
        raise SystemExit("--properties-file would replace this small cluster's own settings. Use --conf instead.")
    # By default this signal would end us and leave the cluster running.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with (
        tempfile.TemporaryDirectory(prefix="pfspark-cluster-") as folder,
        local_cluster(Path(folder)) as cluster,
    ):
        return subprocess.run(cluster.command(*arguments), env=cluster.environment).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
