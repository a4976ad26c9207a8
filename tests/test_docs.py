"""The manual runs: every example, every Python block and every docstring's example."""

import doctest
import importlib
import re
import runpy

import pytest

from tests.toys import ROOT, python

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FIRST_NUMBER = r" ([\d.]+)"
# The least that each example must print. Random play transmits 0.31 and scores 0.014 on FrozenLake,
# where the best policy scores 0.74. Of 300 games, it wins 175 as first player and 86 as second.
BARS = {
    "quick_start.py": {FIRST_NUMBER: 475},
    "own_environment.py": {FIRST_NUMBER: 40},
    "late_rewards.py": {FIRST_NUMBER: 0.9},
    "learn_from_log.py": {FIRST_NUMBER: 0.65},
    "two_players.py": {r"player_1 .* won (\d+)": 240, r"player_2 .* won (\d+)": 180},
}


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_a_pages_code_runs(page, tmp_path):
    assert python("\n".join([*blocks(page), "print('done')"]), tmp_path).endswith("done")


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_runs(example, tmp_path):
    printed = python(example.read_text("utf-8"), tmp_path)
    assert printed
    for pattern, least in BARS.get(example.name, {}).items():
        assert float(re.search(pattern, printed)[1]) >= least, printed


def test_docstring_examples():
    sources = [path for path in ROOT.glob("pbrl_gym/**/*.py") if ">>>" in path.read_text("utf-8")]
    for path in sources:
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        failed, attempted = doctest.testmod(importlib.import_module(name))
        assert attempted and not failed, name


def test_the_api_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "make_api.py"))
    assert script["render"]() == script["PAGE"].read_text("utf-8"), "run docs/make_api.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
