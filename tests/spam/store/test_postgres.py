"""The PostgreSQL store, on a real server."""

import itertools
import json
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import httpx
import psutil
import psycopg
import pytest

from benchmarks.daemon import daemon, spamd_request, tell_request, wait_for
from benchmarks.postgresql import PASSWORD, postgresql
from mailmargin.spam import Filter, Filters, StoreError, read_message
from mailmargin.spam.store import open_store
from mailmargin.spam.store.queries import Queries
from tests.spam.serve.filters import LESSONS, TOKEN, margin, note, train

MESSAGES = [raw for raw, _ in LESSONS[100:120]]


@pytest.fixture(scope="module")
def server():
    with postgresql(fsync=False) as running:
        yield running


@pytest.fixture
def url(server):
    """A database without our tables."""
    with psycopg.connect(server.url("postgres"), autocommit=True) as connection:
        connection.execute("DROP SCHEMA IF EXISTS mailmargin CASCADE")
    return server.url("postgres")


def margins(spam_filter):
    return [spam_filter.classify(raw).margin for raw in MESSAGES]


def test_both_stores_give_the_same_filter(home, tmp_path, url):
    def history(spam_filter):
        spam_filter.train(LESSONS[:60])
        changes = [spam_filter.learn(raw, label) for raw, label in LESSONS[55:65]]
        changes += [spam_filter.learn(note(1), "spam"), spam_filter.learn(note(1), "ham")]
        changes += [spam_filter.forget(raw) for raw in (note(1), note(1), LESSONS[0][0])]
        spam_filter.facts.write("senders", {"zoë?%s@example.test": "100%"})
        spam_filter.configure(keep_lessons=50)
        before = margins(spam_filter)
        spam_filter.rebuild()
        facts = spam_filter.facts.read("senders")
        return changes, before, margins(spam_filter), spam_filter.taught_labels(), facts, spam_filter.status()[:2]

    with Filter(tmp_path / "local", "zoë") as local, Filter(home, "zoë", store=url) as remote:
        assert history(remote) == history(local)
    assert not home.exists()


def test_a_backup_moves_a_site_there_and_back(cli, tmp_path, url):
    with Filters(tmp_path / "first") as filters:
        filters.get().train(LESSONS[:60])
        filters.get("ann").train(LESSONS[60:70])
        expected = margins(filters.get("ann"))
    cli("spam", "backup", tmp_path / "out", "--home", tmp_path / "first")
    with Filter(user="ann", store=url) as running:
        running.learn(note(1), "spam")
        cli("spam", "restore", tmp_path / "out", "--store", url)
        wait_for(lambda: margins(running) == pytest.approx(expected, abs=1e-5), "the restored model")
    cli("spam", "backup", tmp_path / "back", "--store", url)
    cli("spam", "restore", tmp_path / "back", "--home", tmp_path / "second")
    with Filter(tmp_path / "second", "ann") as ann:
        assert margins(ann) == pytest.approx(expected, abs=1e-5)


def test_one_process_at_a_time_has_the_turn_for_upkeep(home, url):
    with closing(open_store(home, url)) as first, closing(open_store(home, url)) as second:
        with first.upkeep_turn(wait=True) as held, second.upkeep_turn(wait=False) as also_held:
            assert (held, also_held) == (True, False)
        with second.upkeep_turn(wait=False) as held:
            assert held


def test_export_and_import_move_a_site_there_and_back(cli, tmp_path, url):
    def state(**place):
        with Filters(**place) as filters:
            return [(filters.get(user).taught_labels(), margins(filters.get(user))) for user in (None, "ann")]

    with Filters(tmp_path / "first") as filters:
        filters.get().train(LESSONS[:60])
        filters.get("ann").train(LESSONS[60:70])
    cli("spam", "export", "--all-users", tmp_path / "out", "--home", tmp_path / "first")
    cli("spam", "import", tmp_path / "out", "--store", url)
    assert "ann" in cli("spam", "users", "list", "--store", url).output
    cli("spam", "export", "--all-users", tmp_path / "back", "--store", url)
    cli("spam", "import", tmp_path / "back", "--home", tmp_path / "second")
    for moved in (state(store=url), state(home=tmp_path / "second")):
        for (labels, scores), (first_labels, first_scores) in zip(moved, state(home=tmp_path / "first"), strict=True):
            assert labels == first_labels
            assert scores == pytest.approx(first_scores, abs=0.05)


def test_writers_that_start_together_on_an_empty_database_lose_nothing(url):
    def teach(first):
        with Filter(store=url) as spam_filter:
            return [spam_filter.learn(note(number), "spam") for number in (first, first + 10, 99)]

    with ThreadPoolExecutor(4) as threads:
        assert sum(itertools.chain(*threads.map(teach, range(4)))) == 9
    with Filter(store=url) as spam_filter:
        assert spam_filter.status().spam == len(spam_filter.taught_labels()) == 9


def test_a_failed_write_leaves_nothing(home, url):
    store = open_store(home, url)
    with pytest.raises(StoreError), store.writing("ann") as connection:
        Queries(connection, "ann").write_facts("senders", {"a": "b"})
        connection.execute("SELECT 1 / 0")
    with store.reading() as connection:
        assert Queries(connection, "ann").facts("senders") == {}
    store.close()


def test_other_tables_are_left_alone_and_a_newer_store_is_refused(cli, url):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE TABLE public.accounts (name TEXT)")
        cli("spam", "learn", "--spam", "--store", url, stdin=note(1))
        assert connection.execute("SELECT count(*) FROM public.accounts").fetchone() == (0,)
        connection.execute("UPDATE mailmargin.format SET version = version + 1")
    assert "Upgrade Mailmargin" in cli("spam", "status", "--store", url, status=1).output


@pytest.mark.parametrize("password", ["quince", "quince@quince", "quince/quince", "quince%zz", "quince quince"])
@pytest.mark.parametrize("command", [["status"], ["serve", "--spamd", "0"]])
def test_no_error_shows_the_password(cli, server, command, password):
    said = cli("spam", *command, "--store", server.url("postgres").replace(PASSWORD, password), status=1).output
    assert "quince" not in said
    assert len(said.splitlines()) == 1


def test_a_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.delitem(sys.modules, "mailmargin.spam.store.postgres", raising=False)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert '".[postgres]"' in cli("spam", "status", "--store", "postgresql:///mail", status=1).output


@pytest.fixture(scope="module")
def site(server, tmp_path_factory):
    """Two daemons on one database."""
    url, home = server.new_database(), tmp_path_factory.mktemp("home")
    spam, _ = train(home, store=url)
    options = ["--home", home, "--spamd", "127.0.0.1:0", "--allow-tell", "--http", "127.0.0.1:0", "--verbose"]
    env = os.environ | {"MAILMARGIN_STORE": url, "MAILMARGIN_TOKEN": TOKEN}
    with daemon(*options, env=env) as first, daemon(*options, "--workers", 2, env=env) as second:
        yield url, spam, (first, second)
        assert PASSWORD not in first.log + second.log


def test_a_lesson_to_one_reaches_the_other(site):
    _, _, (first, second) = site
    margin(second, note(1), "ann")
    assert b"DidSet" in first.ask(tell_request(note(1), "spam", "ann"))
    taught = margin(first, note(1), "ann")
    wait_for(lambda: margin(second, note(1), "ann") == taught > 0.5, "the lesson", 10)


@pytest.mark.parametrize("mode", ["immediate", "fast"])
def test_a_restart_under_load_loses_no_lesson_and_stops_no_mail(server, site, mode):
    url, spam, daemons = site
    acknowledged, verdicts, done = [], [], threading.Event()

    def teach(side):
        for number in range(side, 2000, 2):
            if daemons[side].ask(tell_request(note(number), "spam", mode)).startswith(b"SPAMD/1.1 0 "):
                acknowledged.append(number)
            if done.is_set():
                return

    def deliver():
        for number in range(20_000):
            verdicts.append(daemons[number % 2].ask(spamd_request("CHECK", spam, f"user{number // 3}")))
            if done.wait(0.005):
                return

    def grows(items, by):
        target = len(items) + by
        wait_for(lambda: len(items) >= target, "progress")

    with ThreadPoolExecutor(3) as threads:
        work = [threads.submit(teach, 0), threads.submit(teach, 1), threads.submit(deliver)]
        try:
            grows(acknowledged, 6)
            server.stop(mode)
            try:
                grows(verdicts, 40)
                assert health(daemons[0]) == "degraded"
            finally:
                server.start()
            grows(acknowledged, 6)
        finally:
            done.set()
    for part in work:
        part.result()
    assert all(b"Spam: True" in reply for reply in verdicts)
    with Filter(user=mode, store=url) as stored:
        assert {read_message(note(number)).identity for number in acknowledged} <= stored.taught_labels().keys()
        expected = pytest.approx(stored.classify(spam).margin, abs=1e-3)
    wait_for(lambda: all(margin(each, spam, mode) == expected for each in daemons), "the daemons to agree", 10)


def test_mail_flows_while_the_server_hangs(server, site):
    _, spam, (first, _) = site
    margin(first, spam)
    with frozen(server):
        assert health(first) == "degraded"
        wait_for(lambda: b"not answering" in status(first).content, "the hang to be noticed")
        assert all(b"Spam: True" in first.ask(spamd_request("CHECK", spam, f"new{n}")) for n in range(20))
    wait_for(lambda: status(first).status_code == 200, "recovery")


def health(running):
    return httpx.get(f"http://{running.http}/health", trust_env=False, timeout=30).json()["status"]


def status(running):
    try:
        authorised = {"Authorization": f"Bearer {TOKEN}"}
        return httpx.get(f"http://{running.http}/status", headers=authorised, trust_env=False, timeout=2)
    except httpx.ReadTimeout:
        return httpx.Response(504)


@contextmanager
def frozen(server):
    parent = psutil.Process(server.process_id)
    processes = [parent, *parent.children()]

    def send(number):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    send(signal.SIGSTOP)
    try:
        yield
    finally:
        send(signal.SIGCONT)


def test_counts_and_pooling(url, cli):
    with Filter(store=url) as main:
        main.train(LESSONS)
        main.pool.set_policy(2, [])
        for user in ("ann", "ann", "bob"):
            main.for_user(user).deliver(note(1))
            main.for_user(user).learn(note(1), "spam")
            main.deliveries.flush()
        assert (main.taught(note(1)), main.pool.size()) == ("spam", 1)
        main.for_user("bob").forget(note(1))
        assert main.taught(note(1)) is None
    rows = json.loads(cli("spam", "stats", "--store", url, "--format", "json").stdout)["rows"]
    assert [(row["ham"] + row["unsure"] + row["spam"], row["drags"]) for row in rows] == [(2, 1), (1, 1)]
