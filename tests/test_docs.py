"""Every ```python and ```sh block of the manual runs as typed, and every link in it leads somewhere."""

import re
import shlex
import shutil
import warnings
from pathlib import Path

import pytest

import odni_torch as odni

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(
        r"^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, odni_command):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "configs", "configs")
    odni.load_fx().to_csv("prices.csv")
    names = {"__name__": "example"}
    for language, code in blocks(page):
        if language == "python":
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", odni.OdniWarning)
                exec(compile(code, page.name, "exec"), names)
            continue
        for line in filter(
            None, (shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines())
        ):
            assert line[0] == "odni", f"{line} cannot run here; fence it as console"
            status, _, message = odni_command(*line[1:])
            assert status == 0, f"{line}: {message}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_api_reference_names_everything_public():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in odni.__all__ if not re.search(rf"`{name}\b", reference)] == []
    assert all(getattr(odni, name) for name in odni.__all__)
