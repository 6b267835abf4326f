"""The stored formats of 0.2.0. Both fixtures hold the same synthetic filter: 60 sorted lessons, an inferred one, a
correction, some provisional lessons, and one correction of the user ann."""

import gzip
from pathlib import Path

import numpy as np
import pytest

from mailmargin.spam import Filter, read_message
from tests.spam.mail import margins, message, odd

HERE = Path(__file__).parent
PROBES = [(message("Claim your free prize now"), ""), (message("The meeting notes are in the team folder"), "")]


@pytest.mark.parametrize(("is_export", "tolerance"), [(False, 0.001), (True, 0.15)])  # An import is solved afresh.
def test_it_opens_whole(home, is_export, tolerance):
    home.mkdir()
    if not is_export:
        (home / "lessons.sqlite").write_bytes(gzip.decompress((HERE / "store-v2.sqlite.gz").read_bytes()))
    with Filter() as spam_filter:
        if is_export:
            spam_filter.import_lessons(HERE.parent / "lessons" / "lessons-v2.jsonl.gz")
        ann, status = spam_filter.for_user("ann"), spam_filter.status()
        assert (status.spam + status.ham, status.provisional, len(spam_filter.record().truth)) == (62, 8, 41)
        assert (spam_filter.settings.ham_threshold, ann.taught(odd(1))) == (-0.2, "spam")
        found = [margins(spam_filter, PROBES), margins(ann, PROBES)]
        np.testing.assert_allclose(found, [[0.187, -0.4503], [0.179, -0.4515]], atol=tolerance)
        assert spam_filter.forget_inferred(read_message(odd(number)).identity for number in (2, 3)) == 1
        with spam_filter.copy_in_memory() as copy:  # It reads every table.
            assert copy.taught(odd(3)) == "spam"
