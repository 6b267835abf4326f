from contextlib import ExitStack

import pytest

from tests.spam.inbox.serving import LESSONS, MAIL, serving, write_mbox


@pytest.fixture
def serve(home, tmp_path):
    """Serves synthetic mail and then `extra`, from `tmp_path / "mbox"`, unless other `mail` is given."""
    with ExitStack() as stack:

        def start(*extra, mail=None, lessons=LESSONS):
            mail = mail or [write_mbox(tmp_path / "mbox", [*(raw for raw, _ in MAIL), *extra])]
            return stack.enter_context(serving(home, mail, lessons))

        yield start
