import base64
import gzip
import json
from contextlib import suppress

import httpx
import jsonschema
import pytest
from openapi_spec_validator import validate
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.daemon import connect, read_all, spamd_request, tell_request, wait_for
from mailmargin.spam import Filter
from mailmargin.spam.serve.api.openapi import document
from mailmargin.spam.serve.sockets import parse_address
from tests.spam.serve.filters import TOKEN, note

OPERATIONS = [(method, path) for path, methods in document()["paths"].items() for method in methods]


def check_against_openapi(response):
    described = document()["paths"][response.request.url.path][response.request.method.lower()]["responses"]
    content = described[str(response.status_code)]["content"][response.headers["content-type"].split(";")[0]]
    if "$ref" in content["schema"]:
        response.read()
        schema = document()["components"]["schemas"][content["schema"]["$ref"].rpartition("/")[2]]
        jsonschema.validate(response.json(), schema | {"additionalProperties": False})


@pytest.fixture(scope="module")
def api(shared):
    """Every reply that it gets is checked against the OpenAPI document."""
    with httpx.Client(
        base_url=f"http://{shared.daemon.http}",
        headers={"Authorization": f"Bearer {TOKEN}"},
        event_hooks={"response": [check_against_openapi]},
        trust_env=False,
        timeout=60,
    ) as client:
        yield client


def test_the_description_is_valid_openapi(shared):
    validate(httpx.get(f"http://{shared.daemon.http}/openapi.json", trust_env=False).json())


@pytest.mark.parametrize(("method", "path"), OPERATIONS)
@pytest.mark.parametrize("header", [b"", b"Bearer", b"Bearer wrong", b"Bearer \xff", b"Basic " + TOKEN.encode()])
def test_only_health_answers_without_the_token(api, method, path, header):
    response = api.request(method, path, headers={"Authorization": header})
    assert response.status_code == (200 if path == "/health" else 401)


def test_every_way_of_sending_gives_the_librarys_verdict(api, shared):
    with Filter(shared.home) as spam_filter:
        expected = spam_filter.classify(shared.spam)
    for sent in (
        {"content": shared.spam},
        {"content": iter([shared.spam[:50], shared.spam[50:]])},
        {"json": {"message": shared.spam.decode(), "user": None}},
        {"json": {"message_base64": base64.encodebytes(shared.spam).decode()}},
        {"content": b'{ "message_base64": "%s"}' % base64.b64encode(shared.spam)},
    ):
        found = api.post("/classify", **sent).json()
        assert (found["verdict"], found["margin"]) == ("spam", pytest.approx(expected.margin, abs=1e-4))


def test_learn_status_and_forget(api, shared, user):
    def post(path, **query):
        return api.post(path, params={"user": user, **query}, content=shared.ham).json()

    assert post("/learn", label="SPAM") == {"changed": True}
    assert post("/learn", label="spam") == {"changed": False}
    assert post("/classify")["verdict"] == "spam"
    assert api.post("/classify", content=shared.ham).json()["verdict"] == "ham"
    status = api.get("/status", params={"user": user}).json()
    assert (status["spam"], status["ham"]) == (1, 0)
    assert post("/forget") == {"changed": True}
    assert post("/classify")["verdict"] == "ham"
    assert set(api.get("/status").json()["prediction"]["ham_misfiled"]) == {"value", "low", "high"}


def test_an_explanation_adds_up(api, shared):
    found = api.post("/explain", content=shared.spam).json()
    total = found["base"] + sum(part["weight"] for part in found["contributions"])
    assert total == pytest.approx(found["margin"], abs=1e-3)


@pytest.mark.parametrize(
    ("query", "sent", "status"),
    [
        ("label=eggs", {"content": note(1)}, 400),
        ("", {"content": note(1)}, 400),
        ("label=spam&usr=ann", {"content": note(1)}, 400),
        ("label=spam&user=", {"content": note(1)}, 400),
        ("label=spam&user=%00", {"content": note(1)}, 400),
        ("label=spam&user=ann", {"json": {"message": "A: b", "user": "bob"}}, 400),
        ("label=spam", {"json": {"message": "A: b", "user": 7}}, 400),
        ("label=spam", {"content": b'{"message": "A: b", "user": "\\ud800"}'}, 400),
        ("label=spam", {"content": b" \n"}, 400),
        ("label=spam", {"json": ["message"]}, 400),
        ("label=spam", {"json": {"message": 7}}, 400),
        ("label=spam", {"json": {"message_base64": "?"}}, 400),
        ("label=spam", {"content": b'{"a":' * 100_000}, 400),
        ("label=spam", {"files": {"message": note(1)}}, 415),
        ("label=spam", {"content": gzip.compress(note(1)), "headers": {"Content-Encoding": "gzip"}}, 415),
        ("label=spam", {"content": b"x" * 3_000_000}, 413),
        ("label=spam", {"content": [b"x" * 100_000] * 30}, 413),
    ],
)
def test_a_doubtful_lesson_teaches_nothing(api, query, sent, status):
    before = api.get("/status").json()["spam"]
    assert api.post(f"/learn?{query}", **sent).status_code == status
    assert api.get("/status").json()["spam"] == before


def test_metrics_count_both_protocols(api, shared):
    def read():
        families = text_string_to_metric_families(api.get("/metrics").text)
        return {
            (sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples
        }

    before = read()
    api.post("/classify", content=shared.spam)
    shared.daemon.ask(spamd_request("CHECK", shared.spam))
    shared.daemon.ask(b"nonsense\n")
    rise = {key: value - before[key] for key, value in read().items()}
    assert rise["mailmargin_verdicts_total", "spam"] == rise["mailmargin_scoring_seconds_bucket", "+Inf"] == 2
    assert rise["mailmargin_refusals_total", "spamd"] == 1
    assert rise["mailmargin_verdicts_total", "ham"] == 0


def test_slow_endless_and_malformed_requests_end(api, shared):
    address = parse_address(shared.daemon.http)
    with connect(address) as silent, connect(address) as slow, connect(address) as endless, connect(address) as wrong:
        slow.sendall(
            b"POST /classify HTTP/1.1\r\nAuthorization: Bearer %s\r\nContent-Length: 9\r\n\r\n" % TOKEN.encode()
        )
        wrong.sendall(b"\0\1\2\r\n\r\n")
        with pytest.raises(ConnectionError):
            endless.sendall(b"GET /health HTTP/1.1\r\nA: " + b"a" * 30_000_000)
        assert api.get("/health").json() == {"status": "ok"}
        assert read_all(wrong).startswith(b"HTTP/1.1 400 ")
        for waiting in (silent, slow):
            with suppress(ConnectionResetError):
                assert read_all(waiting) == b""


def test_spamd_and_http_count_deliveries_and_corrections_alike(api, shared, user, cli):
    for path in ("/classify", "/explain", "/deliver"):
        api.post(path, params={"user": user}, content=shared.spam)
    assert api.post("/classify", content=shared.spam).json()["why"].startswith("the ")
    shared.daemon.ask(spamd_request("CHECK", shared.ham, user))
    shared.daemon.ask(tell_request(shared.ham, "spam", user))
    api.post("/learn", params={"user": user, "label": "ham"}, content=shared.spam)

    def counts():
        listed = cli("spam", "stats", "--home", shared.home, "--user", user, "--format", "json").stdout
        (row,) = json.loads(listed)["rows"]
        return row["ham"] and [row[event] for event in ("ham", "unsure", "spam", "drags", "rescues")]

    assert wait_for(counts, "the counts") == [1, 0, 1, 1, 1]
    with Filter(shared.home, user) as spam_filter:
        assert len(spam_filter.record().truth) == 0
