"""The daemon with meaning on."""

import asyncio
import threading
from contextlib import closing

from benchmarks.daemon import daemon, spamd_request, tell_request
from mailmargin.spam.meaning.encoder import Network
from mailmargin.spam.serve import close_calls
from mailmargin.spam.serve.close_calls import BACKLOG
from mailmargin.spam.serve.metrics import Metrics
from mailmargin.spam.serve.options import ServeOptions
from mailmargin.spam.serve.service import Service
from tests.spam.mail import odd, trained
from tests.spam.meaning.mail import LESSONS, PITCH, REWORDED_PITCH, rounded


def test_running_workers_follow_lessons_and_the_switch(spam_filter, home, tmp_path, cli):
    def is_agreed():
        verdict = spam_filter.classify(REWORDED_PITCH)
        reply = running.ask(spamd_request("PROCESS", REWORDED_PITCH)).decode()
        return f"margin={verdict.margin:.3f} " in reply and f'reason="{verdict.reason}"' in reply

    with daemon("--home", home, "--spamd", tmp_path / "s", "--workers", 2) as running:
        assert is_agreed()
        running.ask(tell_request(PITCH, "spam"))
        assert spam_filter.meaning.resembles(REWORDED_PITCH)[0].subject == "Baldness cured"
        assert is_agreed()
        cli("spam", "meaning", "off")
        assert is_agreed()


def test_a_stuck_model_holds_up_no_mail(spam_filter, home, monkeypatch):
    released, vector = threading.Event(), Network.vector
    monkeypatch.setattr(Network, "vector", lambda *given: released.wait() and vector(*given))
    monkeypatch.setattr(close_calls, "PATIENCE_SECONDS", 0.2)
    raws = [odd(number) for number in range(close_calls.MAX_WAITING + 10)]

    async def burst(service):
        return await asyncio.gather(*(service.score(None, raw, deliver=False) for raw in raws))

    with closing(Service(ServeOptions(home=home), Metrics(1))) as service:
        try:
            judged = asyncio.run(burst(service))
        finally:
            released.set()
    plain = trained(lessons=LESSONS)
    for raw, each in zip(raws, judged, strict=True):
        expected = rounded(plain.classify(raw))
        assert rounded(each.verdict) == expected._replace(reason=f"{expected.reason}; meaning not read: {BACKLOG}")
