"""The inbox page with meaning on."""

import shutil
import threading

import numpy as np
import pytest

from mailmargin.spam.inbox.mail.local import LocalMail
from mailmargin.spam.inbox.review import Review
from mailmargin.spam.meaning.encoder import Network, encoder_in
from tests.spam.inbox.serving import serving, until, write_maildir
from tests.spam.meaning.mail import REWORDED, margins

RAWS = [raw for raw, _ in REWORDED]


@pytest.mark.parametrize("when", ["loading", "turned on later"])
def test_the_sentence_model_never_keeps_a_key_waiting(spam_filter, home, tmp_path, monkeypatch, when):
    write_maildir(tmp_path / "Maildir", RAWS)
    choice, vector, held_the_turn = spam_filter.meaning.choice, Network.vector, []
    if when == "turned on later":
        model = shutil.copytree(choice.folder(home), tmp_path / "model")
        spam_filter.meaning.turn_off()
    review = Review(spam_filter, LocalMail([str(tmp_path / "Maildir")]))

    def watched(*given):
        if threading.current_thread() in review._workers:
            is_free = review._lock.acquire(timeout=2)
            held_the_turn.append(not is_free)
            if is_free:
                review._lock.release()
        return vector(*given)

    monkeypatch.setattr(Network, "vector", watched)
    with review:
        until(lambda: not review.loading)
        if when == "turned on later":
            spam_filter.meaning.turn_on(model)
            with review.turn():
                review.notice_other_teachers()
            until(lambda: review.settled)
    assert held_the_turn and not any(held_the_turn)
    np.testing.assert_allclose(sorted(review.scores.margins), sorted(margins(spam_filter)), atol=1e-6)


def test_the_page_says_that_the_model_is_missing_and_follows_its_return(spam_filter, home, tmp_path):
    write_maildir(tmp_path / "Maildir", RAWS)
    joint, folder = sorted(margins(spam_filter)), spam_filter.meaning.choice.folder(home)
    encoder_in.cache_clear()
    away = folder.rename(tmp_path / "away")
    with serving(home, [tmp_path / "Maildir"], lessons=None) as inbox:
        assert "the sentence model is missing" in inbox.settled()["problem"]
        away.rename(folder)
        encoder_in(folder).recheck()
        assert not inbox.settled()["problem"]
        np.testing.assert_allclose(sorted(row["margin"] for row in inbox.rows()), joint, atol=1e-6)
