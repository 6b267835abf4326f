import numpy as np

from mailmargin.spam import read_message
from mailmargin.spam.learning.features import LAYOUT, PARTS, WIDTH, feature_rows
from mailmargin.spam.learning.weights import ZERO, Weights, margins
from mailmargin.svm.linear.rows import squared_lengths
from tests.spam.mail import UNSEEN, message

EXCERPTS = [read_message(raw).excerpt for raw, _ in UNSEEN * 2]


def test_text_features_are_its_distinct_four_grams():
    rows = feature_rows([b"\fabcdabcdxy\f\f\f"])
    assert np.diff(rows.starts)[1] == len({"abcd", "bcda", "cdab", "dabc", "bcdx", "cdxy"})


def test_each_part_has_its_length_and_columns_of_its_own():
    rows = feature_rows([read_message(message(headers="Received: from a\n")).excerpt])
    present = np.diff(rows.starts) > 0
    np.testing.assert_allclose(squared_lengths(rows)[present], np.array([p.squared_length for p in LAYOUT])[present])
    assert len(set(rows.columns.tolist())) == len(rows.columns)


def test_dense_packed_and_stored_weights_give_the_same_margins():
    random = np.random.default_rng(0)
    dense = (random.normal(size=WIDTH) * (random.random(WIDTH) < 0.2)).astype(np.float32)
    rows = feature_rows(EXCERPTS)
    by_row = [
        dense[rows.columns[a:b]].sum() * scale
        for a, b, scale in zip(rows.starts, rows.starts[1:], rows.scales, strict=False)
    ]
    expected = np.reshape(by_row, (-1, PARTS)).sum(axis=1)
    for weights in (Weights(dense), Weights.packed(dense), Weights.from_bytes(Weights(dense).to_bytes())):
        np.testing.assert_allclose(margins(EXCERPTS, weights), expected, atol=1e-4)
        np.testing.assert_allclose(margins(EXCERPTS, weights, Weights(dense)), 2 * expected, atol=1e-4)
    assert not margins(EXCERPTS, Weights.from_bytes(ZERO.to_bytes())).any()
