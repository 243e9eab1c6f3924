"""What is saved loads whole, and what is damaged gets a message."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dateutil import tz

import odni_torch as odni
from odni_torch.results.archive import content_of, read_archive, write_archive

RELEASED = Path(__file__).resolve().parents[1] / "released" / "folders"
RETURNS = odni.demo_market()[0].iloc[:600, [0, 3, 4]]


@pytest.fixture(scope="module")
def network():
    return odni.infer(RETURNS)


@pytest.mark.parametrize("rows", [0, 3])
def test_every_type_of_column_comes_back(tmp_path, rows):
    columns = {
        "text": ["=1", None, "NA"],
        "mixed": [1, "b", np.nan],
        "whole": pd.array([1, None, 3], "Int64"),
        "category": pd.Categorical(["u", "v", "u"]),
        7: pd.date_range("2020", periods=3, tz="Asia/Tokyo"),
        "flag": [True, False, True],
    }
    table = pd.DataFrame(columns, pd.MultiIndex.from_tuples([(1, "a"), (2, "b"), (3, "c")])).iloc[:rows]
    write_archive(tmp_path / "a.npz", {}, table)
    pd.testing.assert_frame_equal(
        content_of(*read_archive(tmp_path / "a.npz")), table, check_index_type=rows > 0
    )


@pytest.mark.parametrize(
    "zone", [tz.gettz("Europe/London"), tz.tzutc(), tz.tzlocal(), tz.tzoffset(None, -3600)]
)
def test_a_dateutil_time_zone_comes_back(tmp_path, zone):
    network = odni.infer(RETURNS.tz_localize(zone))
    network.save(tmp_path)
    loaded = odni.load(tmp_path)
    assert loaded.finding() == network.finding()
    assert loaded.dates.tz_localize(None).equals(RETURNS.index)


@pytest.fixture(params=["released", "current"])
def archive(request, network, tmp_path):
    if request.param == "released":
        shutil.copytree(RELEASED / "network", tmp_path, dirs_exist_ok=True)
    else:
        network.save(tmp_path)
    return tmp_path / "network.npz"


def test_any_changed_byte_is_noticed_or_harmless(archive):
    original, expected = archive.read_bytes(), odni.load(archive.parent).pairs()
    rng = np.random.default_rng(0)
    # The end of a zip file is its directory, where the oddest errors come from.
    for place in [*rng.integers(len(original), size=20), *len(original) - rng.integers(1, 1200, size=40)]:
        archive.write_bytes(original[:place] + bytes([original[place] ^ 0xFF]) + original[place + 1 :])
        try:
            pd.testing.assert_frame_equal(odni.load(archive.parent).pairs(), expected)
        except odni.InputError as error:
            assert "damaged" in str(error)


def test_a_missing_cut_or_pickled_array_is_noticed(archive):
    arrays = dict(np.load(archive))
    for name in [name for name, array in arrays.items() if array.ndim and len(array) > 1]:
        others = {key: value for key, value in arrays.items() if key != name}
        for changed in (
            others,
            others | {name: arrays[name][:-1]},
            others | {name: np.array([print], object)},
        ):
            np.savez(archive, **changed)
            with pytest.raises(odni.InputError, match="damaged"):
                odni.load(archive.parent)


def test_a_network_opens_without_its_run_json(archive):
    expected = odni.load(archive.parent).finding()
    archive.with_name("run.json").unlink()
    assert odni.load(archive.parent).finding() == expected


def test_an_archive_names_no_class_and_no_private_attribute(network, tmp_path):
    network.save(tmp_path)
    text = json.dumps(read_archive(tmp_path / "network.npz")[0])
    assert '"scores"' in text
    assert not re.findall(r'"(?:Network|Scores|Events|InferOptions|Provenance|_\w+)"', text)


def test_no_default_stands_in_for_a_field_that_an_archive_lacks(network, tmp_path):
    network.save(tmp_path)
    header, arrays = read_archive(tmp_path / "network.npz")
    fields = content_of(header, arrays)
    del fields["remarks"]
    write_archive(tmp_path / "network.npz", header, fields)
    with pytest.raises(odni.InputError, match="damaged"):
        odni.load(tmp_path)


def test_loading_names_what_it_cannot_read(network, tmp_path):
    with pytest.raises(odni.InputError, match="holds no result"):
        odni.load(tmp_path)
    network.save(tmp_path)
    header = json.loads((tmp_path / "run.json").read_text())
    for change in ({"format_version": 99}, {"kind": "novelty"}):
        (tmp_path / "run.json").write_text(json.dumps(header | change))
        with pytest.raises(odni.InputError, match="Upgrade odni_torch"):
            odni.load(tmp_path)
