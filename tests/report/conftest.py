import json
import re
import shutil

import matplotlib
import numpy as np
import pandas as pd
import pytest

import odni_torch as odni

matplotlib.use("Agg")

HOSTILE = [
    "</script><img src=x onerror=window.hacked=1>",
    r"$\frac$ & <b>x</b>",
    '=HYPERLINK("x")',
    "_{{ 7*7 }}<!--\x01",
]
DESK = {"viewport": {"width": 1200, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 800}, "is_mobile": True, "has_touch": True}


@pytest.fixture(scope="session")
def market():
    """Makes returns in which each of the first `links` assets triggers the next one, in both tails."""

    def make(assets, links, rows=1200, lag=1):
        names = assets if isinstance(assets, list) else [f"T{number:03}X" for number in range(assets)]
        rng = np.random.default_rng(len(names))
        own = rng.standard_normal((rows, len(names)))
        jumps = np.sign(own) * (abs(own) > 1.7) * (rng.random(own.shape) < 0.6) * 4
        own[lag:, 1 : links + 1] += jumps[:-lag, :links]
        return pd.DataFrame(own / 100, pd.bdate_range("2015-01-01", periods=rows, name="date"), names)

    return make


@pytest.fixture(scope="session")
def demo():
    returns, planted = odni.demo_market()
    return odni.infer(returns), returns, planted


@pytest.fixture(scope="session")
def hostile(market):
    returns = market(HOSTILE, 3)
    return odni.infer(returns), returns


@pytest.fixture(scope="session")
def long_names(market):
    return odni.infer(market([f"Quite long name {number}" for number in range(11)], 10, rows=700))


@pytest.fixture(scope="session")
def page_data():
    """Reads the JSON that a report's scripts draw from."""

    def read(path):
        return json.loads(re.search(r'<script id="data".*?>(.*?)</script>', path.read_text("utf-8"), re.S)[1])

    return read


@pytest.fixture(scope="session")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("no Chromium on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser):
    """Opens reports with networking off. Any console error, or request for another file, fails the test."""
    pages, faults = [], []

    def open_page(path, phone=False):
        page = browser.new_page(offline=True, timezone_id="America/New_York", **PHONE if phone else DESK)
        pages.append(page)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "request", lambda sent: sent.url.startswith((path.as_uri(), "data:")) or faults.append(sent.url)
        )
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-drawn]")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not faults
