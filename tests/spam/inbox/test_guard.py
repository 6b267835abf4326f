"""The command, and what its server refuses."""

import os
import signal
import subprocess
import sys
import time

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.spam.inbox.serving import letter, serving, write_mbox


@pytest.fixture(scope="module")
def inbox(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    with serving(folder / "home", [write_mbox(folder / "mbox", [letter("private")])], lessons=[]) as served:
        yield served


def test_nothing_is_served_without_the_secret(inbox):
    secret = inbox.address.split("/")[3]
    for path in ("/", "/api/summary", "/main.js", f"/{secret[:-1]}/", f"/{secret}x/", "/é/", f"/x/{secret}/"):
        response = inbox.http.get(inbox.origin + path)
        assert response.status_code == 403 and secret not in response.text


@pytest.mark.parametrize(
    "headers",
    [{"Host": "other.example"}, {"Host": "127.0.0.1"}, {"Origin": "http://a.example"}, {"Origin": "null"}],
)
def test_another_host_or_origin_is_refused(inbox, headers):
    assert inbox.http.get("api/summary", headers=headers).status_code == 403
    mark = {"rows": [0], "label": "spam"}
    assert inbox.http.post("api/mark", json=mark, headers={"Origin": inbox.origin} | headers).status_code == 403


def test_a_change_needs_a_post_that_names_its_origin(inbox):
    assert inbox.http.post("api/undo", json={}).status_code == 403
    assert inbox.http.get("api/undo").status_code == 405


def test_every_answer_forbids_loading_and_caching(inbox):
    for path in ("", "main.js", "api/messages/0", "missing"):
        headers = inbox.http.get(path).headers
        assert "default-src 'none'" in headers["content-security-policy"] and headers["cache-control"] == "no-store"


@pytest.mark.parametrize(("body", "status"), [(b"{", 400), (b"\xff", 400), (b"[" * 50_000, 400), (b" " * 70_000, 413)])
def test_a_malformed_body_gets_a_reason(inbox, body, status):
    response = inbox.http.post("api/mark", content=body, headers={"Origin": inbox.origin})
    assert (response.status_code, list(response.json())) == (status, ["error"])


SCALARS = (
    st.none()
    | st.integers()
    | st.floats(-1e9, 1e9)
    | st.text()
    | st.sampled_from([0, "spam", "ranked", "train", "blocked", "junk"])
)
PLACES = ["view", "first", "top", "around", "query", "order", "last", "round"]
FIELDS = st.sampled_from([*PLACES, "rows", "label", "spam", "ham", "number", "as", "entry", "server", "to"])


@given(st.dictionaries(FIELDS, SCALARS | st.lists(SCALARS, max_size=2)))
def test_no_fields_break_the_server(inbox, fields):
    for path in ("mark", "list-senders", "trust", "move", "thresholds", "undo", "add-junk"):
        assert inbox.http.post(f"api/{path}", json=fields, headers={"Origin": inbox.origin}).status_code in (200, 400)
    assert inbox.http.get("api/list", params={"view": "ranked"} | fields).status_code in (200, 400)


@pytest.mark.parametrize("flags", [[], ["--no-browser"]])
def test_the_command_prints_a_loopback_address_and_opens_it(tmp_path, flags):
    opened, browser = tmp_path / "opened", tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\nprintf %s "$1" > "{opened}.part" && mv "{opened}.part" "{opened}"\n')
    browser.chmod(0o700)
    command = [sys.executable, "-m", "mailmargin", "spam", "inbox", write_mbox(tmp_path / "mbox", [letter("hi")])]
    environment = os.environ | {"BROWSER": str(browser)}
    with subprocess.Popen([*command, *flags], stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            address = process.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            assert "<title>Mailmargin" in httpx.get(address, trust_env=False, timeout=60).text
            deadline = time.monotonic() + 30
            while not flags and not opened.exists() and time.monotonic() < deadline:
                time.sleep(0.01)
            assert opened.exists() == (not flags)
            if not flags:
                first, again = (httpx.get(opened.read_text(), trust_env=False, follow_redirects=True) for _ in range(2))
                assert (first.url, first.status_code, again.status_code) == (address, 200, 403)
        finally:
            process.send_signal(signal.SIGTERM)


def test_advice_names_the_filter_that_the_page_is_on(tmp_path):
    command = [sys.executable, "-m", "mailmargin", "spam", "inbox", write_mbox(tmp_path / "mbox", [letter("hi")])]
    with subprocess.Popen(
        [*command, "--no-browser", "--home", tmp_path / "my home"], stdout=subprocess.PIPE
    ) as process:
        try:
            summary = httpx.get(f"{process.stdout.readline().decode().strip()}api/summary", trust_env=False, timeout=60)
            assert summary.json()["meter"]["advice"].endswith(f" --home '{tmp_path}/my home'")
        finally:
            process.send_signal(signal.SIGTERM)


def test_a_missing_mailbox_or_account_gets_one_line(cli, tmp_path):
    assert "does not exist" in cli("spam", "inbox", tmp_path / "none", status=1).stderr
    assert "mailmargin spam imap" in cli("spam", "inbox", status=1).stderr
