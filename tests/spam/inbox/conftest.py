from contextlib import ExitStack

import pytest

from mailmargin.spam.inbox.mail import account
from mailmargin.spam.inbox.mail.local import LocalMail
from tests.spam.dovecot import dovecot
from tests.spam.inbox.serving import LESSONS, MAIL, serving, write_mbox


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(LocalMail, "pause_seconds", 0.05)
    monkeypatch.setattr(account, "PAUSE_SECONDS", 0.05)


@pytest.fixture(scope="module")
def server():
    with dovecot() as running:
        yield running


@pytest.fixture
def serve(home, tmp_path):
    """Serves synthetic mail and then `extra`, from `tmp_path / "mbox"`, unless other `mail` is given."""
    with ExitStack() as stack:

        def start(*extra, mail=None, lessons=LESSONS, store=None):
            mail = mail or [write_mbox(tmp_path / "mbox", [*(raw for raw, _ in MAIL), *extra])]
            return stack.enter_context(serving(home, mail, lessons, store))

        yield start
