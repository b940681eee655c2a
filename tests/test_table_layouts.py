"""The same four baskets in each layout that people keep, as files and as Python's tables."""

import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import pfspark
from pfspark.errors import InputError, SettingsError
from tests.results import rows_of
from tests.tables import in_process, mined, name_of, save, slow_on_spark, supports

BASKETS = [["tea", "milk"], ["tea"], ["jam"], ["milk", "tea"]]
RIGHT = {"tea": (3, 2), "milk": (2, 3), "milk tea": (2, 3), "jam": (1, 3)}
LIMITS = {"min_support": 1, "max_period": "100%"}
HOT = {item: [item in basket for basket in BASKETS] for item in ("tea", "milk", "jam")}
DAYS = [f"2024-03-0{day}" for day in (1, 2, 3, 4)]


def table(header, row, order=1):
    return "\n".join([header, *[row(n, basket) for n, basket in enumerate(BASKETS, 1)][::order]]) + "\n"


def cell(spell):
    return table("ts,items", lambda n, basket: f'{n},"{spell(basket).replace(chr(34), 2 * chr(34))}"')


def flags(basket, yes="1", no="0"):
    return ",".join(yes if item in basket else no for item in HOT)


def padded(basket, blank=""):
    return ",".join([*basket, blank, blank][:3])


LAYOUTS = {
    "postgres array": (cell(lambda basket: "{" + ",".join(basket).replace("milk", '"milk"') + "}"),),
    "postgres array, with a separator": (cell(lambda basket: "{" + ",".join(basket) + "}"), "--item-sep=,"),
    "duckdb list": (cell(lambda basket: "[" + ", ".join(basket).replace("jam", "'jam'") + "]"),),
    "joined by line breaks": (cell("\n".join), "--item-sep=\\n"),
    "counts": (table("ts,tea,milk,jam", lambda n, basket: f"{n},{flags(basket, yes=str(n))}"),),
    "counts, named": (table("ts,tea,milk,jam", lambda n, basket: f"{n},{flags(basket, yes='2')}"), "--item-col=*"),
    "json": (cell(json.dumps),),
    "python": (cell(repr),),
    "tuple": (cell(lambda basket: repr(tuple(basket))),),
    "frozenset": (cell(lambda basket: repr(frozenset(basket))),),
    "numpy": (cell(lambda basket: str(np.array(basket))),),
    "joined": (cell(" ; ".join), "--item-sep", ";"),
    "joined by id": (
        table("TID,Items", lambda n, basket: f"T{n}00,{'|'.join(basket)}"),
        "--item-sep=|",
        "--item-col=items",
    ),
    "wide by glob": (table("ts,P 1,P 2,P 3", lambda n, b: f"{n},{padded(b)}", -1), "--item-col", "P *"),
    "wide by names": (table("a,b,c,ts", lambda n, b: f"{padded(b, 'NA')},{n}"), "--item-col", "A, b,c"),
    "ragged": (table("ts,Item 1,Item 2,Item 3", lambda n, b: f"{n},{','.join(b)}"), "--item-col", "item*"),
    "counted": (table("Item(s),Item 1,Item 2,Item 3", lambda n, b: f"{len(b)},{padded(b)}"),),
    "counted by glob": (table("Item(s),Item 1,Item 2,Item 3", lambda n, b: f"{len(b)},{padded(b)}"), "--item-col=I*"),
    "wide from pandas": (table(",0,1,2", lambda n, b: f"{n - 1},{padded(b)}"), "--input-format=csv"),
    "wide with dates": (table("Sold,Item 1,Item 2,Item 3", lambda n, b: f"{DAYS[n - 1]},{padded(b)}", -1),),
    "booleans": (table("tea,milk,jam", lambda n, b: flags(b, "True", "False")),),
    "indexed": (table(",tea,milk,jam", lambda n, b: f"{n - 1},{flags(b, '1.0', '')}"),),
    "with ids": (table("Invoice,tea,milk,jam", lambda n, b: f"{n * 77},{flags(b)}"),),
    "timed": (table("tea,milk,jam,ts", lambda n, b: f"{flags(b)},{n}", -1),),
    "dated": (table("Sold,tea,milk,jam", lambda n, b: f"{DAYS[n - 1]},{flags(b)}", -1),),
}


def measures(rows):
    return {name_of(row): (row["support"], row["periodicity"]) for row in rows}


@in_process
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_patterns(command, tmp_path, layout):
    content, *words = LAYOUTS[layout]
    rows, said = mined(command, save(tmp_path, {"a.csv": content}), *words)
    assert rows and measures(rows) == RIGHT, said


@in_process
@pytest.mark.parametrize("kind", ["parquet", "json", "frame"])
@pytest.mark.parametrize("layout", ["python", "joined", "wide by glob", "counted", "booleans", "indexed", "dated"])
def test_layouts_are_the_same_in_every_format(command, tmp_path, layout, kind):
    content, *words = LAYOUTS[layout]
    rows = pyarrow.csv.read_csv(io.BytesIO(content.encode()))
    if kind == "frame":
        options = {words[0][2:].replace("-", "_"): words[1]} if words else {}
        assert measures(rows_of(pfspark.mine(rows, **LIMITS, **options).patterns)) == RIGHT
        return
    if kind == "parquet":
        pq.write_table(rows, tmp_path / "a.parquet")
    else:
        save(tmp_path, {"a.json": "\n".join(json.dumps(row, default=str) for row in rows.to_pylist())})
    assert measures(mined(command, tmp_path, *words)[0]) == RIGHT


def test_rows_are_numbered_through_files_whose_items_differ(command, tmp_path):
    save(tmp_path, {"a.csv": "tea,milk\n1,1\n1,0\n", "b.csv": "milk;jam;tea\n0;1;0\n\n1;0;1\n"})
    assert measures(mined(command, tmp_path)[0]) == RIGHT


@slow_on_spark
def test_frames_of_either_engine_take_layouts(frame):
    wide = {"TS": [1, 2, 3, 4], "a": [b[0] for b in BASKETS], "b": [[*b, None][1] for b in BASKETS]}
    cells = {"TS": [1, 2, 3, 4], "Items": list(map(repr, BASKETS))}
    for columns, options in ((wide, {"item_col": ["a", "b"]}), ({"ts": [1, 2, 3, 4], **HOT}, {}), (cells, {})):
        with pfspark.mine(frame(columns), **LIMITS, **options) as result:
            assert measures(rows_of(result.patterns)) == RIGHT


@in_process
def test_our_own_csv_output_is_read_back(command, tmp_path):
    source = save(tmp_path, {"a.csv": 'ts,items\n1,"a, ""b"""\n'}) / "a.csv"
    command("mine", source, "--min-support=1", "--max-period=1", "--output", tmp_path / "b.csv")
    assert supports(command, tmp_path / "b.csv", "--time-col", "support") == {'a, "b"': 1}


@in_process
@pytest.mark.parametrize("order", [1, -1])
def test_joined_cells_ask_for_the_separator_wherever_they_stand(command, tmp_path, order):
    rows = ["1,tea\n"] * 500 + ['2,"tea,milk"\n', '3,"milk,jam"\n']
    save(tmp_path, {"a.csv": "ts,items\n" + "".join(rows[::order])})
    assert "add --item-sep ','" in supports(command, tmp_path, "--bad-rows", "skip")
    assert supports(command, tmp_path, "--item-sep", ",")["milk"] == 2
    assert supports(command, tmp_path, "--item-sep", "none") == {"tea": 1, "tea,milk": 1, "milk,jam": 1}


@in_process
def test_a_comma_in_a_name_stays(command, tmp_path):
    names = ["Paris, France", "Lyon, France", "Rome, Italy", "[new]", "(none)"]
    save(tmp_path, {"a.csv": "ts,items\n" + "".join(f'{n},"{name}"\n' for n, name in enumerate(names))})
    assert supports(command, tmp_path) == dict.fromkeys(names, 1)


@in_process
@pytest.mark.parametrize("order", [1, -1])
def test_lists_among_single_items_are_refused_in_any_order(command, tmp_path, order):
    rows = ["1,tea\n"] * 500 + ["2,[7]\n"]
    save(tmp_path, {"a.csv": "ts,items\n" + "".join(rows[::order])})
    assert "mixes lists and single items" in supports(command, tmp_path, "--bad-rows", "skip")
    assert supports(command, tmp_path, "--item-sep", "none") == {"tea": 1, "[7]": 1}
    assert supports(command, tmp_path, "--where", "items <> '[7]'") == {"tea": 1}
    assert supports(command, tmp_path, "--where", "items <> 'tea'") == {"7": 1}


@in_process
def test_lists_below_many_empty_cells_are_found(command, tmp_path):
    assert supports(command, save(tmp_path, {"a.csv": "ts,items\n" + "1,\n" * 500 + "2,[7]\n"})) == {"7": 1}


@in_process
def test_a_word_among_flags_is_refused(command, tmp_path):
    save(tmp_path, {"a.csv": "tea,milk,jam\n" + "1,0,0\n" * 500 + "1,0,x\n"})
    assert "its column jam holds 'x'" in supports(command, tmp_path)
    assert supports(command, tmp_path, "--item-col", "tea,milk") == {"tea": 501}


@in_process
def test_flags_beside_a_product_are_no_one_hot_table(command, tmp_path):
    save(tmp_path, {"a.csv": "ts,product,promo,returned\n1,tea,1,0\n2,jam,0,0\n"})
    assert "--item-col 'promo,returned'" in supports(command, tmp_path, "--time-col", "ts")
    assert supports(command, tmp_path, "--item-col", "promo,returned") == {"promo": 1}
    assert supports(command, tmp_path, "--item-col", "product") == {"tea": 1, "jam": 1}


def test_ids_that_pandas_respelled_are_one(command, tmp_path):
    head = "ts,items,receipt,store\n"
    save(tmp_path, {"a.csv": head + "1,1001,7,3\n1,01.0,8,3\n", "b.csv": head + "1,1002.0,7.0,3.0\n2,1001.0,9,3.0\n"})
    found = supports(command, tmp_path, "--basket-col", "receipt", "--group-col", "store")
    assert found == {"1001": 2, "1002": 1, "1001 1002": 1, "01.0": 1}


@in_process
def test_markers_for_missing_ids_make_no_basket(command, tmp_path):
    words = (save(tmp_path, {"a.csv": "ts,items,id\n1,a,NaN\n1,b,NaN\n1,c,N1\n1,d,#N/A\n"}), "--basket-col", "id")
    assert "missing basket ids (3)" in supports(command, *words)
    assert supports(command, *words, "--bad-rows", "skip") == {"c": 1}


@in_process
def test_ids_that_a_spreadsheet_rounded_are_warned_of(command, tmp_path):
    assert "such as 4.71000E+12" in mined(command, save(tmp_path, {"a.csv": "ts,items\n1,4.71000E+12\n"}))[1]


@pytest.mark.parametrize("kind", ["pandas", "polars", "lazy", "duckdb", "stream", "batch", "dict"])
def test_pythons_tables_need_no_session(kind):
    library = pytest.importorskip({"lazy": "polars"}.get(kind, kind)) if kind in "pandas polars lazy duckdb" else None
    long = [(day, item) for day, basket in zip(DAYS, BASKETS, strict=True) for item in basket]
    layouts = [
        HOT,
        {"TS": [1, 2, 3, 4], "Items": BASKETS},
        dict(zip(("ts", "items"), zip(*long, strict=True), strict=True)),
    ]
    for columns in layouts:
        rows = pa.table({name: list(values) for name, values in columns.items()})
        data = {
            "pandas": rows.to_pandas,
            "polars": lambda rows=rows: library.from_arrow(rows),
            "lazy": lambda rows=rows: library.from_arrow(rows).lazy(),
            "duckdb": lambda rows=rows: library.from_arrow(rows),
            "stream": rows.to_reader,
            "batch": lambda rows=rows: rows.to_batches()[0],
            "dict": rows.to_pydict,
        }[kind]()
        assert measures(rows_of(pfspark.mine(data, **LIMITS).patterns)) == RIGHT


def test_pandas_frames_as_their_users_keep_them():
    pd = pytest.importorskip("pandas")
    frames = [
        pd.DataFrame(HOT).astype(pd.SparseDtype(bool, False)),
        pd.DataFrame(HOT, index=pd.Index(["A9", "A3", "C1", "B2"], name="InvoiceNo")).astype(int),
        pd.DataFrame(HOT, index=pd.to_datetime(DAYS).date).rename_axis("sold")[::-1],
        pd.DataFrame({"items": list(map(frozenset, BASKETS)), "x": [1, "a", {}, 2]}, pd.Index(range(1, 5), name="ts")),
        pd.DataFrame(map(dict, map(enumerate, BASKETS))),
    ]
    for data in frames:
        assert measures(rows_of(pfspark.mine(data, **LIMITS).patterns)) == RIGHT
    categories = pd.DataFrame({"ts": [1, 2], "items": pd.Categorical(["a", None], ["z", "a"])})
    assert list(measures(rows_of(pfspark.mine(categories, **LIMITS).patterns))) == ["a"]


@pytest.mark.parametrize("kind", [bool, int, float])
def test_a_bare_one_hot_array_is_refused(kind):
    array = np.array(list(HOT.values()), kind).T
    with pytest.raises(InputError, match="one-hot array.*DataFrame"):
        pfspark.mine_local(array, **LIMITS)
    named = pytest.importorskip("pandas").DataFrame(array, columns=list(HOT))
    assert measures(rows_of(pfspark.mine_local(named, **LIMITS).patterns)) == RIGHT


def test_baskets_and_their_times():
    assert measures(rows_of(pfspark.mine_local(BASKETS[::-1], times=DAYS[::-1], **LIMITS).patterns)) == RIGHT
    assert rows_of(pfspark.mine_local([], **LIMITS).patterns) == []
    for baskets, times, message in (
        (BASKETS, [1], "4 baskets but 1 time"),
        ([["a", 1]], None, "of one type"),
        (["a", "b"], None, "must be a list"),
        ("a.csv", None, "use the pfspark command"),
    ):
        with pytest.raises(InputError, match=message):
            pfspark.mine_local(baskets, times=times, **LIMITS)
    with pytest.raises(SettingsError, match="leave out times"):
        pfspark.mine_local(pa.table(HOT), times=[1, 2, 3, 4], **LIMITS)


def test_a_wide_frame_gives_a_short_error():
    with pytest.raises(InputError, match="no column 'ts' .* or 'items'") as caught:
        pfspark.mine(pa.table({f"measurement number {n}": [2.5] for n in range(3000)}), **LIMITS)
    assert len(str(caught.value)) < 1500
