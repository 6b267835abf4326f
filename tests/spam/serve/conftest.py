"""One daemon for every test that can share it. Tests keep apart by teaching users of their own."""

import os
import tempfile
import uuid
from types import SimpleNamespace

import pytest

from benchmarks.daemon import daemon
from tests.spam.serve.filters import TOKEN, train


@pytest.fixture(scope="session")
def shared():
    """Its first spamd address is a protected socket, and its second a port. Messages may have 2 MB and 2 s."""
    with tempfile.TemporaryDirectory() as folder:
        home = f"{folder}/home"
        spam, ham = train(home)
        listeners = ["--spamd", f"{folder}/spamd.sock", "--spamd", "127.0.0.1:0", "--http", "127.0.0.1:0"]
        limits = ["--max-size", 2, "--timeout", 2, "--verbose"]
        with daemon("--home", home, *listeners, *limits, env=os.environ | {"MAILMARGIN_TOKEN": TOKEN}) as running:
            socket, port = running.spamd
            yield SimpleNamespace(daemon=running, home=home, socket=socket, port=port, spam=spam, ham=ham)


@pytest.fixture
def user():
    return f"u{uuid.uuid4().hex[:12]}@example.test"
