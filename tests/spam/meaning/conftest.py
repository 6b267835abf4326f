"""A real sentence model, fetched once by its name, and filters that use it."""

import shutil

import pytest

from benchmarks.sentence_models import SMALL_MODEL, installed
from mailmargin.spam import Filter
from mailmargin.spam.meaning.encoder import encoder_in
from tests.spam.meaning.mail import LESSONS


@pytest.fixture(scope="session")
def prepared_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("meaning")
    installed(home, SMALL_MODEL)
    with Filter(home) as spam_filter:
        spam_filter.train(LESSONS)
        spam_filter.meaning.turn_on(SMALL_MODEL)
    return home


@pytest.fixture
def spam_filter(prepared_home, home):
    """Taught `LESSONS`, with meaning on, in this test's own home."""
    shutil.copytree(prepared_home, home)
    with Filter(home) as opened:
        yield opened
    encoder_in.cache_clear()
