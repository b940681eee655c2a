"""Runs the examples in the docs.

In a `console` block, the lines under a command must be in its output, in order, and `...` skips.
A page's `python` blocks share their variables. Other blocks need a cluster or a cloud.
"""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest

import pfspark
from pfspark.cli.main import main
from tests import option_docs

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(console|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SHOP = """inputs = ["shop.csv"]
time_col = "sold_at"
item_col = "product"
basket_col = "receipt"
time_unit = "day"
min_support = 40
max_period = "7d"
"""


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    assert main(["generate", "shop", "--output", str(folder / "shop.csv")]) == 0
    assert main(["generate", "--rows", "10000", "--output", str(folder / "baskets.dat")]) == 0
    (folder / "shop.toml").write_text(SHOP)
    shutil.copytree(ROOT / "conf", folder / "conf")
    return folder


def run_console(block, capsys):
    for example in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        line, *expected = example.splitlines()
        program, *words = shlex.split(line)
        capsys.readouterr()
        assert program == "pfspark" and main(words) == 0, (line, capsys.readouterr().err)
        printed = capsys.readouterr().out
        rest = printed
        for part in filter(None, (part.strip() for text in expected for part in text.split("..."))):
            assert part in rest, f"{line}\nprinted\n{printed}"
            rest = rest.partition(part)[2]


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda p: p.name)
def test_the_examples_run_and_print_what_is_shown(page, samples, spark, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(samples, tmp_path / "work"))
    sales = spark.read.csv(str(Path("shop.csv").resolve()), header=True)
    names = {"pfspark": pfspark, "spark": spark, "sales": sales}
    for kind, block in EXAMPLE.findall(page.read_text()):
        if kind == "console":
            run_console(block, capsys)
        elif block.startswith(">>>"):
            test = doctest.DocTestParser().get_doctest(block, names, page.name, None, 0)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
            assert runner.run(test, clear_globs=False).failed == 0
            names |= test.globs
        else:
            exec(block, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_option_tables_are_current():
    assert option_docs.PAGE.read_text() == option_docs.page(), "Run python -m tests.option_docs"
