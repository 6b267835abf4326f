"""The real page on a free port, and mail for it."""

import asyncio
import threading
import time
import uuid
from contextlib import contextmanager

import httpx

from mailmargin.spam import Filter
from mailmargin.spam.imap.account import Account, Secret
from mailmargin.spam.imap.connection import ImapConnection
from mailmargin.spam.inbox.app import build_page
from mailmargin.spam.inbox.mail.local import LocalMail
from mailmargin.spam.inbox.review import Review
from mailmargin.spam.serve.sockets import listening
from mailmargin.spam.serve.web import serve_until
from mailmargin.spam.synthetic import SyntheticMessage, as_mbox, synthetic_mail
from tests.spam.dovecot import PASSWORD

LESSONS, MAIL = synthetic_mail(300, seed=1), synthetic_mail(130, seed=2)


def letter(subject, body="Nothing much.", sender="Ann <ann@example.org>", headers=""):
    return f"{headers}From: {sender}\nSubject: {subject}\n\n{body}\n".encode()


def write_mbox(path, raws):
    path.write_bytes(as_mbox(SyntheticMessage(raw, "ham") for raw in raws))
    return path


def write_maildir(path, raws):
    """Returns the files. It may be called again for the same Maildir."""
    for holder in ("new", "cur", "tmp"):
        (path / holder).mkdir(parents=True, exist_ok=True)
    files = [path / "new" / f"{1_700_000_000 + number}.{uuid.uuid4().hex}" for number in range(len(raws))]
    for file, raw in zip(files, raws, strict=True):
        (path / "tmp" / file.name).write_bytes(raw)
        (path / "tmp" / file.name).rename(file)
    return files


def text_of(pieces):
    return "".join(text for text, _ in pieces)


def until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def account(server, login):
    return Account("127.0.0.1", login, port=server.tls_port, ca_file=str(server.certificate))


def connector(server, login, made=None):
    def connect():
        connection = ImapConnection(account(server, login), lambda: Secret(PASSWORD, is_token=False))
        if made is not None:
            made.append(connection)
        return connection

    return connect


class Inbox:
    """A client that asks as the page does."""

    def __init__(self, address, spam_filter, review=None):
        self.address, self.filter, self.review = address, spam_filter, review
        self.origin = "/".join(address.split("/")[:3])
        self.http = httpx.Client(base_url=address, timeout=60, trust_env=False)

    def get(self, path, **query):
        return self.http.get(f"api/{path}", params=query).raise_for_status().json()

    def post(self, path, status=200, **body):
        response = self.http.post(f"api/{path}", json=body, headers={"Origin": self.origin})
        assert response.status_code == status, response.text
        return response.json()

    def settled(self, **query):
        """The summary, once the work behind the page is done."""
        return until(
            lambda: (summary := self.get("summary", **query))["settled"] and not summary["loading"] and summary
        )

    def rows(self, view="arrival", **query):
        self.settled()
        page = self.get("list", view=view, **query)
        query["order"] = page["order"]
        later = (self.get("list", view=view, first=first, **query) for first in range(50, page["total"], 50))
        return [row for part in (page, *later) for row in part["rows"]]

    def subjects(self, **query):
        return [text_of(row["subject"]) for row in self.rows(**query)]

    def content(self, query):
        return self.get(f"messages/{self.find(query)['id']}")["content"]

    def undo(self, outcome, status=200):
        return self.post("undo", status, number=outcome["number"])

    def find(self, query):
        (row,) = self.rows(query=query)
        return row


@contextmanager
def serving(home, mail, lessons=LESSONS, store=None, port=0):
    """`mail` is a list of paths, or an account."""
    with Filter(home, store=store) as spam_filter, listening(f"127.0.0.1:{port}") as listener:
        if lessons:
            spam_filter.train(lessons)
        with Review(spam_filter, LocalMail(list(map(str, mail))) if isinstance(mail, list) else mail) as review:
            page, loop, stop = build_page(review, listener), asyncio.new_event_loop(), asyncio.Event()
            server = threading.Thread(target=loop.run_until_complete, args=[serve_until(stop, page.app, listener, 30)])
            server.start()
            inbox = Inbox(page.address, spam_filter, review)
            try:
                inbox.settled()
                yield inbox
            finally:
                inbox.http.close()
                loop.call_soon_threadsafe(stop.set)
                server.join()
                loop.close()
