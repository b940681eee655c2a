"""CSV, JSON, Parquet and tables, as people really save them."""

import gzip
import io
import json
import random
import sys
from collections import Counter
from datetime import date, datetime, time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pfspark.errors import InputError, NeedsSparkError
from pfspark.options.settings import Settings
from pfspark.progress import Journal
from pfspark.read import csv_files, json_files, text
from pfspark.read.bad_rows import BadRows, raise_for_bad_rows
from pfspark.read.csv_header import Header
from pfspark.read.csv_records import Records
from pfspark.read.inputs import read_source
from pfspark.read.sources import find_source
from tests.tables import in_process, save, slow_on_spark, supports

CLEAN = 'ts,items,store\n1,007,Malmö\n2,"a, ""b""\nc",Malmö\n3,7" pie,\n'
ROWS = [("1", "007", "Malmö"), ("2", 'a, "b"\nc', "Malmö"), ("3", '7" pie', None)]
UNTIDY = {
    "clean.csv": CLEAN,
    "bom and crlf [1] {a,b} 100%+.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "старый mac.csv": CLEAN.replace("\n", "\r").rstrip(),
    "mixed.csv": CLEAN.replace("\n", "\r\n", 2).replace("ö", "o\u0308"),
    "titled.csv": 'sep=;\n"Sales; all\nExported;2024-01-01\n\n' + CLEAN.replace(",", ";").replace("a;", "a,"),
    "tabs.csv": CLEAN.replace(",", "\t").replace("a\t", "a,") + "\t\t\n  \n\n",
    "joined.csv": CLEAN.replace("3,7", "\ufeffts,items,store\n,,\n3,7"),
    "padded.csv": ' Store |ITEMS| x | TS |\nMalmö | 007 ||1|\n Malmö| "a, ""b""\nc" || 2\n|7" pie||3||\n',
    "pasted.csv": f"```csv\n{CLEAN}```\n",
    "packed.csv.gz": CLEAN,
}


def rows_in(engine, path, input_format="csv", **options):
    settings, journal = Settings.of({"inputs": str(path), "input_format": input_format, **options}), Journal()
    return read_source(engine, find_source(settings, journal, engine), settings, journal).frame, settings


def read(engine, path, input_format="csv", **options):
    """Count the rows as the events step gets them, which is before it trims times and items."""
    frame, settings = rows_in(engine, path, input_format, **options)
    kept = frame.keep()
    raise_for_bad_rows(kept.noted(BadRows), settings, Journal())
    rows = (row.values() for row in kept.table().to_pylist())
    return Counter(tuple(v.strip() if isinstance(v, str) else v for v in row) for row in rows)


@pytest.fixture
def small_pieces(monkeypatch):
    """Cut even small files among four tasks."""
    monkeypatch.setattr(text, "_tasks_for", lambda *_: 4)
    monkeypatch.setattr(text, "CHUNK_BYTES", 300)
    monkeypatch.setattr(csv_files, "_LARGE_BYTES", 0)
    monkeypatch.setattr(json_files, "CHUNK_BYTES", 0)


def test_untidy_csv_files_read_like_a_clean_one(engine, tmp_path):
    save(tmp_path, {**UNTIDY, "a blank.csv": "\n", "header only.csv": "ts,items,store"})
    assert read(engine, tmp_path, group_col="store") == Counter(ROWS * len(UNTIDY))


@pytest.mark.spark
@pytest.mark.parametrize("engine", ["spark"], indirect=True)
@pytest.mark.parametrize("is_large", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_spark_fetches_the_files_that_tasks_cannot_open(engine, tmp_path, monkeypatch, is_large):
    if is_large:
        monkeypatch.setattr("pfspark.engines.spark.text_scans.WHOLE_FILE_BYTES", 0)
    monkeypatch.setattr(type(engine), "shares_disk", lambda *_: False)
    assert read(engine, save(tmp_path, UNTIDY), group_col="store") == Counter(ROWS * len(UNTIDY))
    with pytest.raises(InputError, match="Rename it"):
        read(engine, save(tmp_path, {"_a.csv": CLEAN}) / "_a.csv")


@slow_on_spark
@pytest.mark.parametrize("is_shared", [True, False])
def test_a_file_that_is_cut_among_tasks_keeps_its_line_numbers(engine, tmp_path, monkeypatch, small_pieces, is_shared):
    lines = [f'"€;{n}";{n}\r\n' for n in range(500)]
    lines[440:440], lines[300:300] = ["1\r\n"], ["\r\n", "a;b;c\r\n"]
    save(tmp_path, {"a.csv": "Title\nitems;ts\n" + "".join(lines)}, "cp1252")
    monkeypatch.setattr(type(engine), "shares_disk", lambda *_: is_shared)
    if engine.name == "spark":
        monkeypatch.setattr("pfspark.engines.spark.text_scans.WHOLE_FILE_BYTES", 0)
        engine.spark.conf.set("spark.sql.files.maxPartitionBytes", "2500")
    try:
        found = read(engine, tmp_path, encoding="windows-1252", bad_rows="skip")
        frame, _ = rows_in(engine, tmp_path, encoding="windows-1252")
        with pytest.raises(InputError, match=r"malformed rows \(2\), such as .*a.csv, line 304: 'a;b;c'"):
            read(engine, tmp_path, encoding="windows-1252")
        assert len({note.evidence.piece for note in frame.keep().notes if hasattr(note.evidence, "piece")}) > 2
    finally:
        if engine.name == "spark":
            engine.spark.conf.unset("spark.sql.files.maxPartitionBytes")
    assert found == Counter((str(n), f"€;{n}") for n in range(500))


@in_process
def test_a_file_is_not_cut_inside_quotes(engine, tmp_path, small_pieces):
    value = "x\n" + "9,y\n" * 40
    save(tmp_path, {"a.csv": "ts,items\n" + f'1,"{value}"\n' * 20})
    assert read(engine, tmp_path) == {("1", value.strip()): 20}


@in_process
def test_text_that_cannot_be_read_names_its_remedy(engine, tmp_path, monkeypatch):
    save(tmp_path, {"wide/a.csv": CLEAN}, "utf-16")
    with pytest.raises(InputError, match="a.csv is not UTF-8.*--encoding"):
        read(engine, tmp_path / "wide")
    assert read(engine, tmp_path / "wide", encoding="UTF-16", group_col="store") == Counter(ROWS)
    late = ("ts,items\n" + "1,a\n" * 30_000).encode()
    (tmp_path / "cut.csv.gz").write_bytes(gzip.compress(late)[:-20])
    (tmp_path / "two.csv.gz").write_bytes(gzip.compress(late) * 2 + bytes(9))
    assert read(engine, tmp_path / "two.csv.gz") == {("1", "a"): 60_000}
    with pytest.raises(InputError, match="damaged gzip"):
        read(engine, tmp_path / "cut.csv.gz")
    with pytest.raises(InputError, match=r"late.csv is not UTF-8: .*caf\\xe9"):
        read(engine, save(tmp_path, {"late.csv": late + b"2,caf\xe9\n"}) / "late.csv", bad_rows="skip")
    monkeypatch.setattr(text, "LONGEST_LINE", 2**20)
    with pytest.raises(InputError, match="a line of more than 1 MB"):
        list(text.open_text(io.BytesIO(b"a" * 2**21), "long", "UTF-8"))


def parsed(records, chunks):
    found = [*(fields for chunk in chunks for fields in records.read(chunk.encode())), records.finish()]
    rows = [[fields[place][row].as_py().strip() for place in (0, 1)] for size, fields in found for row in range(size)]
    return rows, records.malformed, records.first_malformed


def test_records_are_the_same_wherever_a_chunk_ends():
    lines = '1,a\n2,"b\n\nc" \n3,"open\n4,d\n5,"e"f\n6\n7,g,h\n8,"open\n9,i'.splitlines(True)
    for cut in range(1, len(lines)):
        found = parsed(Records(Header(",", ("ts", "items")), [0, 1]), ["".join(lines[:cut]), "".join(lines[cut:])])
        assert found == ([["1", "a"], ["2", "b\n\nc"], ["4", "d"], ["9", "i"]], 5, (5, '3,"open\n'))


@pytest.mark.parametrize("separator", ",;\t|")
def test_arrows_parser_reads_only_what_the_careful_one_reads_alike(separator):
    dice, header, quick = random.Random(separator), Header(separator, ("items", "ts")), 0
    plain = ["1", "é", " 2 ", "NA", "null", '"a""b"', f'"a{separator}b"', "\\", "\x00", 'a"', '"a\nb"']
    odd = ["", " ", '""', "ts", " TS", '"ts"', "items", '"', ' "a"', '"a" ', '"a"b', "\ufeffx", "\n", "\x0c"]
    for _ in range(240):
        rows = [dice.choices(plain * 3 + odd, k=dice.choice([2] * 10 + [1, 3])) for _ in range(dice.randint(1, 3))]
        data = "\n".join(map(separator.join, rows)) + dice.choice(["", "\n"]) or "\n"
        careful = Records(header, [0, 1])
        good = [[cell.strip() for cell in row[:2]] for row in careful.split(io.StringIO(data).readlines(), True)]
        assert parsed(Records(header, [0, 1]), [data]) == (good, careful.malformed, careful.first_malformed), data
        quick += Records(header, [0, 1])._in_one_go(data.encode()) is not None
    assert 60 < quick < 220


def test_malformed_rows_are_reported_despite_where(command, tmp_path):
    files = {"n=1/a.csv": "ts,items\n1,a\n2,b,c\n3\n4,e\n", "n=0/b.csv": "ts,items\n1,a\n\n2,b,c\nlater,d\n"}
    words = (save(tmp_path, files), "--input-format=csv", "--where", "n > 0", "--time-format", "ticks")
    assert f"malformed rows (3), such as {tmp_path}/n=0/b.csv, line 4: '2,b,c'" in supports(command, *words)
    assert supports(command, *words, "--bad-rows", "skip") == {"a": 1, "e": 1}


@in_process
@pytest.mark.parametrize(
    ("other", "message"),
    [("ts,product\n1,a\n", "b.csv has no column 'items'"), ("1,a,x\nts,items,y\n", "data above its header")],
)
def test_every_csv_file_needs_the_header(engine, tmp_path, other, message):
    with pytest.raises(InputError, match=message):
        read(engine, save(tmp_path, {"a.csv": CLEAN, "b.csv": other}), bad_rows="skip")


@in_process
def test_all_missing_columns_are_named_at_once(engine, tmp_path):
    save(tmp_path, {"a.csv": "Report,Sales,From,2025-03-03,To,2025-08-31\nsold_at,product\n1,a\n"})
    message = "'date' .* or 'prodcut' .* or 'till' .* are: sold_at, product. Name .* --time-col. Did you mean product"
    with pytest.raises(InputError, match=message):
        rows_in(engine, tmp_path, time_col="date", item_col="prodcut", basket_col="till")


@in_process
def test_a_table_with_no_header_is_told_to_add_one(command, tmp_path):
    rows, named = "2024-03-09,101,tea\n2024-03-10,102,tea\n", ("--time-col", "1", "--item-col", "3")
    assert "has no header row" in supports(command, save(tmp_path, {"a.csv": rows}), "--input-format=csv", *named)
    assert supports(command, save(tmp_path, {"a.csv": "1,2,3\n" + rows}), *named) == {"tea": 2}


def test_json_lines_and_arrays(engine, tmp_path):
    record = '{"ts": 1, "items": 7, "store": "Malmö"}'
    files = {
        "a.json": "\ufeff" + record + "\r\n  \r\n" + record.replace("ö", "o\u0308 ") + "\r" + record[:-9],
        "b.json": f'[\n{record},\n{record[:-1]}, "note": ""}}\n]\n',
        "c.json": f"[{record}]\n[{record}]\n",
        "glued.json": record * 2 + "\n" + record[:-1] + ', "note": "}{"}',
        "indented.json": json.dumps(json.loads(record), indent=1) * 2,
        "plain.json.gz": (record + "\n") * 3,
        "respelled.json": record + '\n{"TS": 1.0, " Items": 7.0, "store": "Malmö"}\n',
    }
    assert read(engine, save(tmp_path, files), "json", group_col="store", bad_rows="skip") == {(1, 7, "Malmö"): 16}
    with pytest.raises(InputError, match=r"malformed rows \(1\), such as .*a.json, line 4"):
        rows_in(engine, tmp_path / "a.json", "json")


@in_process
@pytest.mark.parametrize("step", [1, -1])
def test_the_order_of_json_records_does_not_decide_their_types(engine, tmp_path, small_pieces, step):
    records = [{"ts": "2024-03-09T10:00:00+02:00", "items": n, "x": n} for n in range(50)]
    records += [{"ts": "2024-03-09T10:00:00+02:00", "items": "a", "x": [{}], "void": True}] * 2
    save(tmp_path, {"a.json": "\n".join(map(json.dumps, records[::step]))})
    expected = Counter((record["ts"], str(record["items"])) for record in records)
    assert read(engine, tmp_path, "json") == expected
    assert read(engine, tmp_path, "json", where="void") == {(records[0]["ts"], "a", True): 2}


@in_process
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"ts": 1, "product": "a"}\n', "b.json has no column 'items'"),
        ('{"ts": 2, "items": ["a", "b"]}\n', "Give it one type"),
        ('{"ts": 1, "items": "[new]"}\n{"ts": 2, "items": ["a", "b"]}\n', "mixes lists and single items"),
        ('[\n{"ts": 1, "items": "a"},\n{"ts": 1 "items": "a"}]', "malformed at line 3"),
        ('[\n{"ts": 1, "items": "a"},\n', "does not end"),
        ('{"ts": 1, "items": ' + "[" * 100_000 + "]" * 100_000 + "}", "malformed rows"),
        ('[{"ts": 1, "items": ' + '{"a":' * 100_000, "Nested too deeply"),
        ('{"ts": 1, "items": ' + "[" * 600 + "]" * 600 + "}", "Give it one type"),
    ],
    ids=range(8),
)
def test_json_that_cannot_be_read(command, tmp_path, content, message):
    save(tmp_path, {"a.json": '{"ts": 1, "items": "a"}\n', "b.json": content})
    assert message in supports(command, tmp_path)


@pytest.fixture(params=["opened", pytest.param("scanned", marks=pytest.mark.slow)])
def either_way(request, engine, monkeypatch):
    """On a cluster, Spark scans the Parquet files that tasks would otherwise open."""
    if request.param == "scanned":
        if engine.name == "local":
            pytest.skip("Only Spark scans.")
        monkeypatch.setattr(type(engine), "shares_disk", lambda *_: False)


def write(path, version="2.6", **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, version=version)


def test_parquet_files_that_drift_in_folders(engine, either_way, tmp_path):
    write(tmp_path / "[x]/store=007/a.parquet", ts=pa.array([1], pa.uint8()), item_id=pa.array([5], pa.int32()))
    write(tmp_path / "[x]/store=7/a.parquet", ItemId=[6], TS=[2], unused=[time(10)])
    write(tmp_path / "[x]/store=a%2Fb+100%/a.parquet", ts=[3.0, 4.0], item_id=[7.0, float("nan")])
    write(tmp_path / "[x]/store=__HIVE_DEFAULT_PARTITION__/a.parquet", ts=[5], item_id=[None])
    options = {"item_col": "item_id", "group_col": "store"}
    rows = [(1, 5, "007"), (2, 6, "7"), (3, 7, "a/b+100%"), (4, None, "a/b+100%"), (5, None, None)]
    assert read(engine, tmp_path, "parquet", **options) == Counter(rows)
    assert rows_in(engine, tmp_path, "parquet", **options)[0].schema.types == [pa.int64(), pa.int64(), pa.string()]
    assert read(engine, tmp_path, "parquet", where="store = '007'", **options) == {rows[0]: 1}


@in_process
def test_parquet_drift_that_would_change_a_value_is_refused(engine, tmp_path):
    write(tmp_path / "a.parquet", ts=[1], items=[5])
    write(tmp_path / "b.parquet", ts=[1], items=[5.5])
    with pytest.raises(InputError, match="b.parquet has items as double, where the rest has int64"):
        read(engine, tmp_path, "parquet")
    write(tmp_path / "b.parquet", ts=[1], item=[5])
    with pytest.raises(
        InputError, match="b.parquet has no column 'items' .* are: ts, item. Give it the columns of the first"
    ):
        rows_in(engine, tmp_path, "parquet")
    with pytest.raises(InputError, match="b.parquet is not a whole Parquet file"):
        rows_in(engine, save(tmp_path, {"b.parquet": "PAR1"}), "parquet")


@slow_on_spark
def test_parquet_times_of_every_kind(command, either_way, tmp_path):
    for unit in ("ns", "ms"):
        write(
            tmp_path / f"units/{unit}.parquet", ts=pa.array([datetime(2024, 3, 9, 23)], pa.timestamp(unit)), items=[5]
        )
    write(tmp_path / "parts.parquet", day=[date(2024, 3, 9)] * 2, at=[time(23), time(10)], items=[5, 6])
    old = pa.table({"ts": [datetime(2024, 3, 9, 22)], "items": [5]})
    pq.write_table(old, tmp_path / "int96.parquet", use_deprecated_int96_timestamps=True)
    hour = ("--time-unit", "hour", "--time-zone", "Europe/Paris", "--start", "2024-03-09 23:00")
    for words in (["units"], ["int96.parquet"], ["parts.parquet", "--time-col", "day,at"]):
        assert supports(command, tmp_path / words[0], *words[1:], *hour) == {"5": 1}


@pytest.mark.spark
@pytest.mark.slow
@pytest.mark.parametrize("engine", ["spark"], indirect=True)
def test_catalog_tables_and_other_sources(engine, tmp_path):
    rows = engine.spark.sql("SELECT 1L AS TS, 'a' AS items, map('k', 1) AS unused")
    rows.createOrReplaceTempView("pfspark_sales")
    rows.write.orc(str(tmp_path / "store=007"))
    assert read(engine, "table:pfspark_sales", None) == {(1, "a"): 1}
    assert read(engine, tmp_path, "orc", group_col="store") == {(1, "a", "007"): 1}
    with pytest.raises(InputError, match="table:pfspark_absent"):
        read(engine, "table:pfspark_absent", None)


@in_process
def test_what_only_spark_reads_asks_for_it(engine, tmp_path):
    with pytest.raises(NeedsSparkError, match="it reads orc"):
        read(engine, save(tmp_path, {"a.orc": "ORC"}), "orc")


@in_process
@pytest.mark.parametrize(("kind", "content"), [("csv", ""), ("csv", "\n,,\n"), ("json", "[]"), ("json", "[\n]\n")])
def test_empty_files_hold_no_rows(command, tmp_path, kind, content):
    assert supports(command, save(tmp_path, {f"a.{kind}": content}), "--input-format", kind, "--where", "n > 0") == {}


@in_process
def test_a_delta_table_is_read_by_its_log(command, engine, tmp_path, monkeypatch):
    deltalake = pytest.importorskip("deltalake")
    for mode, item in (("error", "gone"), ("overwrite", "tea"), ("append", "tea")):
        rows = pa.table({"ts": [1 + (mode == "append")], "items": [item], "store": ["007"]})
        deltalake.write_deltalake(tmp_path, rows, mode=mode, partition_by=["store"])
    assert supports(command, tmp_path, "--where", "store = '007'") == {"tea": 2}
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(NeedsSparkError, match=r"\[delta\] extra"):
        read(engine, tmp_path, None)


@slow_on_spark
@pytest.mark.parametrize("epoch", [datetime(1899, 12, 30), datetime(1904, 1, 1)])
def test_a_workbook_is_read_like_csv(command, tmp_path, epoch):
    pytest.importorskip("fastexcel")
    book = pytest.importorskip("openpyxl").Workbook()
    book.epoch = epoch
    book.active.append(["About these sales"])
    sheet = book.create_sheet("Sales")
    for row in (["Sales"], [], ["Date", "Time", "Product"], [date(2024, 3, 9), time(10), 4710001000011],
                [date(2024, 3, 9), time(11), "007"], [], [date(2024, 3, 10), time(10), 4710001000011]):  # fmt: skip
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    words = (tmp_path / "a.xlsx", "--item-col", "product", "--time-col")
    assert supports(command, *words, "date") == {"4710001000011": 2, "007": 1, "007 4710001000011": 1}
    assert supports(command, *words, "date,time", "--time-unit", "hour") == {"4710001000011": 2, "007": 1}
    copy = book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    assert "several sheets" in supports(command, *words, "date")
    copy.sheet_state = "hidden"
    book.save(tmp_path / "a.xlsx")
    assert supports(command, *words, "date")["007"] == 1


@in_process
def test_dates_that_excel_half_converted_are_refused(command, tmp_path):
    pytest.importorskip("fastexcel")
    book = pytest.importorskip("openpyxl").Workbook()
    for row in (["Date", "Product"], [date(2024, 11, 3), "a"], [date(2024, 12, 3), "a"], ["13/03/2024", "a"]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    words = (tmp_path / "a.xlsx", "--item-col", "product", "--time-col", "date")
    assert "swapped day and month" in supports(command, *words)
    assert supports(command, *words, "--time-format", "day-first") == {"a": 3}
    book.active.append([date(2024, 3, 14), "a"])
    book.save(tmp_path / "a.xlsx")
    assert supports(command, *words) == {"a": 4}


@in_process
@pytest.mark.parametrize(
    ("name", "words", "expected"),
    [
        ("bakery.csv", "--time-col Date,Time --item-col Item --basket-col Transaction --time-unit hour", 9531),
        ("bakery.csv", "--time-col Date --item-col Item", 159),
        (
            "online_retail",
            "--time-col InvoiceDate --item-col Description --basket-col InvoiceNo --time-unit day",
            25900,
        ),
        ("groceries.csv", "--time-col Date --item-col itemDescription", 728),
    ],
)
def test_public_data(command, data, tmp_path, name, words, expected):
    limits = ("--min-support", "100%", "--max-period", "100%", "--summary", tmp_path / "summary.json")
    assert command("mine", data / "events" / name, *words.split(), *limits).code == 0
    assert f'"transactions": {expected}' in (tmp_path / "summary.json").read_text()
