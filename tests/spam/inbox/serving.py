"""The real page on a free port, and mail for it."""

import asyncio
import threading
import time
from contextlib import contextmanager

import httpx

from mailmargin.spam import Filter
from mailmargin.spam.inbox.app import build_page
from mailmargin.spam.inbox.mail import LocalMail
from mailmargin.spam.inbox.review import Review
from mailmargin.spam.serve.sockets import listening
from mailmargin.spam.serve.web import serve_until
from mailmargin.spam.synthetic import SyntheticMessage, as_mbox, synthetic_mail

LESSONS, MAIL = synthetic_mail(300, seed=1), synthetic_mail(130, seed=2)


def letter(subject, body="Nothing much.", sender="Ann <ann@example.org>", headers=""):
    return f"{headers}From: {sender}\nSubject: {subject}\n\n{body}\n".encode()


def write_mbox(path, raws):
    path.write_bytes(as_mbox(SyntheticMessage(raw, "ham") for raw in raws))
    return path


class Inbox:
    """A client that asks as the page does."""

    def __init__(self, address, spam_filter):
        self.address, self.filter = address, spam_filter
        self.origin = "/".join(address.split("/")[:3])
        self.http = httpx.Client(base_url=address, timeout=60, trust_env=False)

    def get(self, path, **query):
        return self.http.get(f"api/{path}", params=query).raise_for_status().json()

    def post(self, path, status=200, **body):
        response = self.http.post(f"api/{path}", json=body, headers={"Origin": self.origin})
        assert response.status_code == status, response.text
        return response.json()

    def settled(self):
        """The summary, once the work behind the page is done."""
        deadline = time.monotonic() + 120
        while (summary := self.get("summary"))["loading"] or summary["stale"]:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return summary

    def rows(self, view="arrival", **query):
        self.settled()
        pages = self.get("list", view=view, **query)["pages"]
        return [row for page in range(pages) for row in self.get("list", view=view, page=page, **query)["rows"]]

    def find(self, query):
        (row,) = self.rows(query=query)
        return row


@contextmanager
def serving(home, mail, lessons=LESSONS):
    """`mail` is a list of paths, or an account."""
    with Filter(home) as spam_filter, listening("127.0.0.1:0") as listener:
        if lessons:
            spam_filter.train(lessons)
        with Review(spam_filter, LocalMail(list(map(str, mail))) if isinstance(mail, list) else mail) as review:
            page, loop, stop = build_page(review, listener), asyncio.new_event_loop(), asyncio.Event()
            server = threading.Thread(target=loop.run_until_complete, args=[serve_until(stop, page.app, listener, 30)])
            server.start()
            inbox = Inbox(page.address, spam_filter)
            try:
                inbox.settled()
                yield inbox
            finally:
                inbox.http.close()
                loop.call_soon_threadsafe(stop.set)
                server.join()
                loop.close()
