"""The inbox page in Chromium: the first screen, marks and page turns, while a large mailbox is scored and after."""

import itertools
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.browser import chromium
from benchmarks.data import corpus
from benchmarks.harness import MAILMARGIN, print_table
from mailmargin.spam import Filter
from mailmargin.spam.synthetic import SyntheticMessage, as_mbox

LESSONS = 5000
PRESSES = 10
SCORED_AT_ONCE = 10_000  # Messages. Fewer are all scored before the keys could be pressed.
LOOK_MILLISECONDS = 250  # Between keys: the page ignores a mark on a message that it has only just opened.
MARKED = ".row.spam .tag"  # The tags of rows that are marked as spam.
TAUGHT = "#meter .taught"  # The count of lessons, which is drawn with the list that follows a mark.

# From the key to the frame that shows its result, by the page's own clock.
PRESS = """async ([key, watched]) => {
  const shown = () => [...document.querySelectorAll(watched)].map((node) => node.outerHTML).join();
  const [before, start] = [shown(), performance.now()];
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  while (shown() === before) {
    if (performance.now() - start > 20000) throw new Error(`${key}: ${document.querySelector("#status").innerText}`);
    await new Promise(requestAnimationFrame);
  }
  return performance.now() - start;
}"""


def run(full):
    mail = [(path.read_bytes(), label) for label, path in corpus("trec06p")]
    cases = [("mbox", 1000), ("mbox", 100_000), *[("Maildir", 100_000)] * full]
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        results = []
        for number, (kind, size) in enumerate(cases):
            home, path = Path(scratch, f"home{number}"), Path(scratch, f"mail{number}")
            with Filter(home) as spam_filter:
                spam_filter.train(mail[:LESSONS])
            (write_mbox if kind == "mbox" else write_maildir)(path, distinct(mail[LESSONS:], size))
            results.append(measure(browser, home, path, size))
        headers = ["", *(f"{kind} of {size:,}" for kind, size in cases)]
        rows = ([name, *(result.get(name, "") for result in results)] for name in results[-1])
        print_table("The inbox page. Keys show the median, and the slowest in brackets", headers, rows)


def distinct(mail, size):
    """The corpus over and over, with a line added so that no two messages are copies."""
    return (raw + b"\n%d\n" % number for number, (raw, _) in zip(range(size), itertools.cycle(mail)))


def write_mbox(path, raws):
    with path.open("wb") as file:
        file.writelines(as_mbox([SyntheticMessage(raw, "ham")]) for raw in raws)


def write_maildir(path, raws):
    (path / "cur").mkdir(parents=True)
    for number, raw in enumerate(raws):
        (path / "cur" / f"{1_700_000_000 + number}.M{number}P1.example:2,S").write_bytes(raw)


def deliver(path, raw):
    if path.is_dir():
        (path / "cur" / "1900000000.M0P2.example:2,").write_bytes(raw)
    else:
        with path.open("ab") as file:
            file.write(as_mbox([SyntheticMessage(raw, "ham")]))


@contextmanager
def started(home, path):
    command = [*MAILMARGIN, "spam", "inbox", path, "--home", home, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield server
        finally:
            server.terminate()


def measure(browser, home, path, size):
    page, start = browser.new_page(viewport={"width": 1440, "height": 900}), time.perf_counter()
    with started(home, path) as server:
        page.goto(server.stdout.readline())
        page.wait_for_selector(".row")
        found = {"First screen, from the command": f"{time.perf_counter() - start:.2f} s"}
        page.keyboard.press("j")
        if size > SCORED_AT_ONCE:
            found["Mark, while the rest is scored"] = presses(page, "s", MARKED)
            found["Page turn, while the rest is scored"] = presses(page, "][", ".range")
        settle(page)
        found["All scored"] = f"{time.perf_counter() - start:.1f} s"
        found["Page turn"] = presses(page, "][", ".range")
        found["Mark"] = presses(page, "s", MARKED)
        found["Mark, until the page's other verdicts and the meter follow"] = presses(page, "s", TAUGHT)
        start = time.perf_counter()
        settle(page)
        found["Every margin up to date, after a mark"] = f"{time.perf_counter() - start:.1f} s"
        found["Undo"] = presses(page, "u", TAUGHT, 3)
        found["Change of view"] = presses(page, "23541", "#title", 5)
        page.evaluate(PRESS, ["4", "#title"])
        found["Mark in training mode, until the next offer"] = presses(page, "s", TAUGHT)
        page.keyboard.press("*")
        found["Mark of 50 messages"] = presses(page, "h", TAUGHT, 1)
        start = time.perf_counter()
        page.request.get(page.url.partition("#")[0] + "api/list?view=ranked&query=meeting+tomorrow")
        found["Search"] = f"{1000 * (time.perf_counter() - start):.0f} ms"
        page.evaluate(PRESS, ["2", "#title"])
        settle(page)
        start = time.perf_counter()
        deliver(path, b"From: ann@example.org\nSubject: Just arrived\n\nHello\n")
        page.wait_for_selector(".row:has-text('Just arrived')")
        found["New mail shows"] = f"{time.perf_counter() - start:.1f} s"
        status = Path(f"/proc/{server.pid}/status").read_text()
        found["Memory, without the mapped temporary files"] = f"{int(status.split('RssAnon:')[1].split()[0]) >> 10} MB"
        page.close()
    return found


def presses(page, keys, watched, count=PRESSES):
    milliseconds = []
    for key in (keys * count)[:count]:
        page.wait_for_selector('#status[aria-busy="false"]')
        while key == "s" and page.locator(".row.current:has-text('Marked spam')").count():
            page.keyboard.press("j")
        page.wait_for_timeout(LOOK_MILLISECONDS)
        milliseconds.append(page.evaluate(PRESS, [key, watched]))
    return summarise(milliseconds)


def summarise(milliseconds):
    return f"{statistics.median(milliseconds):.0f} ms ({max(milliseconds):.0f})"


def settle(page):
    page.wait_for_selector("#pager .progress", state="detached", timeout=600_000)
