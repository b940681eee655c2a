"""The command, as a user types it."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from pfspark.cli.main import main
from tests.papers import GROWTH, GROWTH_PATTERNS, measures

LIMITS = ["--min-support", "3", "--max-period", "3"]
COMMAND = [sys.executable, "-m", "pfspark"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.txt").write_text("".join("\t".join([str(ts), *items]) + "\n" for ts, items in enumerate(GROWTH, 1)))
    return tmp_path


def test_patterns_go_to_stdout_and_progress_to_stderr(capsys):
    assert main(["mine", "in.txt", *LIMITS, "--show", "2"]) == 0
    out, err = capsys.readouterr()
    assert out.splitlines() == [
        "items  support  periodicity",
        "a            6            3",
        "b            5            3",
        "9 patterns, of which the first 2 are shown. --output writes them all.",
    ]
    assert "as pami" in err and "pfspark: mine: done in" in err and "10 transactions from 1 to 10" in err
    assert "\x1b" not in err


def test_both_engines_write_the_same_file_and_summary(spark, capsys):
    for engine in ("local", "spark"):
        outputs = ["--output", f"{engine}.csv", "--summary", f"{engine}.json", "--work-dir", "work"]
        assert main(["mine", "in.txt", *LIMITS, "--engine", engine, *outputs, "--quiet"]) == 0
    assert capsys.readouterr() == ("", "")
    assert Path("local.csv").read_bytes() == Path("spark.csv").read_bytes()
    local, on_spark = (json.loads(Path(f"{engine}.json").read_text()) for engine in ("local", "spark"))
    assert (local["engine"], on_spark["engine"], local["patterns"]) == ("local", "spark", 9)
    assert list(local) == list(on_spark)
    assert {key for key in local if local[key] != on_spark[key]} <= {"engine", "seconds", "tasks"}


def test_flags_override_the_config_file():
    config = 'inputs = "in.txt"\nmin-support = 0.5\nmax_period = 3\noutput = "a.parquet"\nitems = "a"\ndetails = true\n'
    Path("job.toml").write_text(config, encoding="utf-8-sig")
    assert main(["mine", "--config", "job.toml"]) == 0
    assert pq.read_table("a.parquet").shape == (3, 10)
    assert main(["mine", "--config=job.toml", "--min_support=3", "--overwrite=true", "--details=false"]) == 0
    table = pq.read_table("a.parquet")
    assert table.num_columns == 3
    assert measures(table.to_pylist()) == {name: (support, 3) for name, support in GROWTH_PATTERNS.items()}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mine", "absent.dat", *LIMITS], "absent.dat was not found"),
        (["mine", *LIMITS], "No input was given"),
        (["mine", "in.txt"], "pfspark suggest"),
        (["mine", "in.txt", *LIMITS, "--min-support", "1.0"], "Write 1 or 100%"),
        (["mine", "in.txt", *LIMITS, "--min-suport", "1"], "there is --min-support"),
        (["mine", "in.txt", *LIMITS, "--batch-id", "1"], "does not apply to pfspark mine"),
        (["mine", "in.txt", *LIMITS, "--output", "taken.csv"], "--overwrite"),
        (["mine", "in.txt", *LIMITS, "--output", "in.txt", "--overwrite"], "in.txt"),
        (["mine", "in.txt", *LIMITS, "--output", "x.csv", "--summary", "x.csv"], "x.csv"),
        (["mine", "in.txt", *LIMITS, "--output", "x.csv", "--max-patterns", "8"], "more than 8 patterns"),
        (["mine", "in.txt", *LIMITS, "--output", "x.csv", "--max-period", "1", "--fail-if-empty"], "No pattern"),
        (["mine", "table:sales", *LIMITS, "--engine", "local"], "needs Spark"),
        (["mine", "taken.csv", *LIMITS, "--time-col", "when", "--engine", "spark"], "sold_at, product|not installed"),
        (["mine", "in.txt", *LIMITS, "--min-gap", "2d"], "plain integers"),
        (["mine", "in.txt", *LIMITS, "--model", "\x1b[2J"], r"cannot be '\\x1b"),
        (["mine", "absent\x1b[2J.dat", *LIMITS], r"absent\\x1b"),
        (["mine", "--config", "deep.toml"], "nested too deeply"),
        (["mine", "taken.csv", *LIMITS, "--time-col", "when"], "sold_at, product"),
        (["mine", "--config", "taken.csv"], "not UTF-8 TOML"),
        (["generate", "shop", "--rows", "5", "--output", "x.csv"], "applies to `generate quest`"),
        (["dig"], "mine, suggest"),
    ],
)
def test_a_fault_is_a_short_message_and_writes_nothing(arguments, message, capsys):
    Path("taken.csv").write_text("sold_at,product\n2024-01-01,tea\n")
    Path("deep.toml").write_text("inputs = " + "[" * 5000 + "]" * 5000)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(arguments) == 2
    out, err = capsys.readouterr()
    assert out == "" and re.search(message, err.partition("pfspark: error: ")[2]) and "start Spark" not in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_no_output_goes_into_a_windows_folder(capsys):
    shutil.copytree(Path(__file__).parent / "fixtures" / "state-v1", "state")
    assert main(["mine", "in.txt", *LIMITS, "--output", "state/data/new/out.csv"]) == 2
    assert "lies in the sliding window" in capsys.readouterr().err


def test_an_empty_input_is_an_empty_output():
    Path("empty.dat").touch()
    assert main(["mine", "empty.dat", *LIMITS, "--output", "out.csv"]) == 0
    assert Path("out.csv").read_text().strip() == "items,support,periodicity"


def test_item_names_cannot_steer_the_terminal(capsys):
    Path("in.txt").write_text("1\ttea\x1b[2J\n2\ttea\x1b[2J\n")
    assert main(["mine", "in.txt", "--min-support", "1", "--max-period", "1", "--input-format", "pami"]) == 0
    assert "tea\\x1b[2J" in capsys.readouterr().out


@pytest.mark.spark
def test_without_java_only_spark_is_refused():
    bare = {key: value for key, value in os.environ.items() if not key.startswith(("JAVA", "SPARK", "PYSPARK"))}

    def run(*more):
        words = [*COMMAND, "mine", "in.txt", *LIMITS, *more]
        return subprocess.run(words, env=bare | {"PATH": ""}, capture_output=True, text=True)

    assert run().stdout.endswith("9 patterns.\n")
    refused = run("--engine", "spark")
    assert refused.returncode == 2 and "Install Java 17" in refused.stderr and "Traceback" not in refused.stderr


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        (["mine", "in.txt", *LIMITS, "--output", "out.parquet"], {"pandas", "pyspark"}),
        (["mine", "in.txt", *LIMITS], {"pandas", "pyspark", "sqlglot"}),
        (["mine", "in.txt", "--min-support", "0"], {"numpy"}),
        (["mine", "absent.txt", *LIMITS], {"numba"}),
        (["--help"], {"numpy"}),
    ],
)
def test_start_up_imports_only_what_it_needs(arguments, absent):
    said = subprocess.run([sys.executable, "-v", *COMMAND[1:], *arguments], capture_output=True, text=True).stderr
    modules = set(re.findall(r"^import '(.*?)'", said, re.MULTILINE))
    assert "pfspark.options.settings" in modules and not absent & modules


def test_a_terminal_gets_one_live_line_and_no_step_lines():
    screen, terminal = pty.openpty()
    subprocess.run([*COMMAND, "mine", "in.txt", *LIMITS], stderr=terminal, stdout=subprocess.DEVNULL, check=True)
    shown = os.read(screen, 2**16).decode()
    assert "\r\x1b[K" in shown and "10 transactions" in shown and "done in" not in shown


@pytest.mark.spark
@pytest.mark.release
def test_spark_starts_quietly_and_keeps_a_table_for_the_next_run():
    def run(*arguments):
        return subprocess.run([*COMMAND, "mine", *arguments], capture_output=True, text=True, check=True)

    written = run("in.txt", *LIMITS, "--output", "table:found")
    assert written.stdout == "" and all(line.startswith("pfspark: ") for line in written.stderr.splitlines())
    read = run("table:found", "--time-col", "support", "--min-support", "3", "--max-period", "9")
    assert "9 transactions" in read.stderr
    assert main(["generate", "shop", "--output", "shop.csv"]) == 0
    words = ["--time-col=sold_at", "--item-col=product", "--time-unit=day", "--where=quantity > 0", "--max-length=1"]
    sampled = run("shop.csv", *words, *LIMITS, "--engine=spark")
    assert all(line.startswith("pfspark: ") for line in sampled.stderr.splitlines())


@pytest.mark.spark
def test_unix_sockets_are_used_only_where_their_paths_fit():
    from pfspark.engines.spark.session import unix_sockets

    assert unix_sockets("/tmp/pf1")["spark.python.unix.domain.socket.dir"] == "/tmp/pf1"
    assert unix_sockets("/tmp/" + "é" * 30) == {}


@pytest.mark.spark
@pytest.mark.release
def test_a_fault_that_spark_finds_is_a_few_lines_in_a_session_of_our_own():
    words = [*COMMAND, "mine", "in.txt", *LIMITS, "--where", "quantty > 0", "--quiet", "--engine", "spark"]
    failed = subprocess.run(words, capture_output=True, text=True)
    assert failed.returncode == 2 and failed.stderr.startswith("pfspark: error: --where")
    assert len(failed.stderr.splitlines()) == 1


def test_a_duration_on_integer_times_is_refused_by_either_engine(command):
    ran = command("mine", "in.txt", *LIMITS, "--min-gap", "2d")
    assert ran.code == 2 and "--min-gap is 2d, but the times are plain integers" in ran.err


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="There is no /dev/full.")
def test_a_full_disk_under_stdout_is_one_line():
    with open("/dev/full", "w") as full:
        ran = subprocess.run([*COMMAND, "mine", "in.txt", *LIMITS, "--quiet"], stdout=full, stderr=subprocess.PIPE)
    assert (ran.returncode, ran.stderr.count(b"\n")) == (2, 1) and b"No space left" in ran.stderr


@pytest.mark.parametrize("engine", ["local", pytest.param("spark", marks=[pytest.mark.release, pytest.mark.spark])])
def test_ctrl_c_is_one_line(engine):
    Path("dense.dat").write_text("".join(" ".join(str(i) for i in range(60) if i != n) + "\n" for n in range(60)))
    words = ["mine", "dense.dat", "--min-support=1", "--max-period=99", "--patterns=closed", "--min-length=2"]
    with subprocess.Popen(
        [*COMMAND, *words, "--engine", engine, "--max-patterns", str(2**62)],
        stderr=subprocess.PIPE, text=True, start_new_session=True,
    ) as process:  # fmt: skip
        while process.stderr.readline().strip() not in ("pfspark: mine ...", ""):
            pass
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1 if engine == "local" else 5)
        os.killpg(process.pid, signal.SIGINT)
        said = [line for line in process.stderr if "so far" not in line and "Compiling" not in line]
    assert (process.returncode, said) == (1, ["pfspark: interrupted\n"])


def test_auto_goes_by_the_containers_memory_and_says_why_it_takes_spark(spark, monkeypatch, tmp_path, capsys):
    from pfspark.engines.local import memory

    (tmp_path / "job" / "task").mkdir(parents=True)
    (tmp_path / "job" / "task" / "memory.max").write_text("max\n")
    (tmp_path / "job" / "memory.max").write_text("100\n")
    (tmp_path / "cgroup").write_text("0::/job/task\n")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.delenv("SPARK_REMOTE", raising=False)
    assert main(["mine", "in.txt", *LIMITS, "--summary", "run.json"]) == 0
    assert re.search("Running on Spark, because .* may not fit", capsys.readouterr().err)
    assert json.loads(Path("run.json").read_text())["engine"] == "spark"
