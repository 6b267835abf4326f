import json
import random
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from mailmargin.campaign import ResponseModel
from mailmargin.campaign.fit.model_file import KIND, VERSION
from mailmargin.support.arrays import ArrayFile, load_arrays, save_arrays
from mailmargin.support.errors import InputError

FIXTURES = Path(__file__).parent / "fixtures"
PROSPECTS = pl.read_csv(FIXTURES / "prospects.csv", infer_schema=False).with_columns(mailed=pl.int_range(pl.len()) % 2)
AS_OF = "2024-01-01"  # Of the models of version 2. Those of version 1 read calendar days, and must ignore it.
SCORES = json.loads((FIXTURES / "scores.json").read_text())


@pytest.mark.parametrize("name", SCORES)
def test_released_files_open_and_give_the_same_scores(name):
    model = ResponseModel.load(FIXTURES / name)
    spelling = model.spelling(PROSPECTS, as_of=AS_OF)
    prediction = model.predict(PROSPECTS, spelling)
    np.testing.assert_allclose(prediction.score, SCORES[name]["score"], atol=1e-5)
    if prediction.amount is not None:
        np.testing.assert_allclose(prediction.amount, SCORES[name]["amount"], atol=1e-3)
    assert model.judge(PROSPECTS, spelling).trained_rows == PROSPECTS.height


def test_a_newer_missing_or_foreign_file_is_refused(tmp_path):
    save_arrays(tmp_path / "newer", KIND, ArrayFile(VERSION + 1, {}, {}))
    for path, message in [
        ("newer", "newer Mailmargin"),
        ("absent", "Cannot read"),
        (FIXTURES / "prospects.csv", "is not a"),
    ]:
        with pytest.raises(InputError, match=message):
            ResponseModel.load(tmp_path / path)


def test_a_model_is_never_saved_over_an_input(tmp_path):
    (table := tmp_path / "table.csv").write_text("kept")
    with pytest.raises(InputError, match="also an input"):
        ResponseModel.load(FIXTURES / next(iter(SCORES))).save(table, [table])
    assert table.read_text() == "kept"


def test_ids_and_rare_values_are_not_stored(tmp_path):
    rows = range(300)
    table = pl.DataFrame(
        {
            "email": [f"person{row}@example.org" for row in rows],
            "town": ["Lonely Farm" if row == 7 else f"town {row % 4}" for row in rows],
            "y": [row % 3 == 0 for row in rows],
        }
    )
    ResponseModel.fit(table, target="y", method="svm").save(tmp_path / "model")
    stored = (tmp_path / "model").read_bytes().lower()
    assert b"town 1" in stored
    assert b"example.org" not in stored
    assert b"lonely" not in stored


def places(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places(tree[key])


def damage(stored, draw):
    facts, arrays = json.loads(json.dumps(stored.facts)), dict(stored.arrays)
    if draw.random() < 0.4:
        parent, key = draw.choice(list(places(facts)))
        parent[key] = draw.choice([None, -1, 0, 10**400, 1e308, float("nan"), "", "0", "\ud800", [], {}, True])
    else:
        array = arrays[name := draw.choice(list(arrays))]
        poked = array.copy()
        if array.size:
            poked.flat[draw.randrange(array.size)] = np.array(draw.choice([-1, 0, 2, 3, 255, 2**40])).astype(
                array.dtype
            )
        other_type = array.astype(draw.choice(["f2", "f4", "f8", "i8", "u1", "?", ">f4", "U3"]))
        reshaped = [array[1:], array[:0], array[None], array[::-1], array.T, np.asarray(array.sum())]
        arrays[name] = draw.choice([poked, poked, other_type, draw.choice(reshaped)])
    return ArrayFile(stored.version, facts, arrays)


@pytest.mark.parametrize("name", SCORES)
def test_a_damaged_model_is_refused_or_works(name, tmp_path, rounds=40):
    stored, draw, refused = load_arrays(FIXTURES / name, KIND, VERSION), random.Random(name), 0
    spelling = ResponseModel.load(FIXTURES / name).spelling(PROSPECTS)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        for _ in range(rounds):
            save_arrays(tmp_path / "model", KIND, damage(stored, draw))
            try:
                model = ResponseModel.load(tmp_path / "model")
                own = spelling if model.columns == list(spelling) else model.spelling(PROSPECTS)
                assert len(model.judge(PROSPECTS, own).score) == model.reasons(PROSPECTS, own).height
                assert model.drivers and model.description.encode()
                model.drift(PROSPECTS, own)
            except InputError:
                refused += 1
    assert rounds / 4 < refused < rounds
