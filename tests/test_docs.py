"""Every ```python and ```sh block of the manual runs as typed, and every link in it leads somewhere."""

import doctest
import inspect
import re
from pathlib import Path

import pytest

import odni_torch as odni

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
WITH_EXAMPLES = [
    page for page in PAGES if re.search(r"^```(python|sh)$", page.read_text("utf-8"), re.MULTILINE)
]


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=name)
def test_examples_run(page, run_examples):
    assert run_examples(page.read_text(encoding="utf-8")) > 0


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_reference_holds_every_public_name():
    reference = (ROOT / "docs" / "reference" / "api.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^::: odni_torch\.(\w+)$", reference, re.MULTILINE)) == set(odni.__all__)


def test_the_guide_stays_short():
    words = sum(
        len(page.read_text(encoding="utf-8").split()) for page in (ROOT / "docs" / "guide").glob("*.md")
    )
    assert 0 < words <= 8000


@pytest.mark.parametrize("function", [name for name in odni.__all__ if name.islower()])
def test_a_docstrings_examples_run(function, run_examples):
    examples = doctest.DocTestParser().get_examples(inspect.getdoc(getattr(odni, function)))
    code = "".join(example.source for example in examples if not example.options.get(doctest.SKIP))
    assert examples and run_examples(f"```python\nimport odni_torch as odni\n{code}```")
