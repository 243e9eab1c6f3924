from pathlib import Path

import pytest

import odni_torch as odni


@pytest.fixture(scope="session")
def books():
    """Made-up prices of ASH, ELM, FIR, OAK-B and WILD, and small books of them."""
    return Path(__file__).parent / "books"


@pytest.fixture(scope="session")
def panel(books):
    return odni.read_panel(books / "prices.csv")


@pytest.fixture
def write(tmp_path):
    def written(content, name="book.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return written
