"""The page's flows in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from benchmarks.browser import chromium
from mailmargin.spam import read_message
from tests.spam.inbox.serving import LESSONS, MAIL, letter

WIDE, PHONE = {"width": 1400, "height": 850}, {"width": 340, "height": 700}
NEWEST = [raw for raw, _ in reversed(MAIL)]

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser, serve):
    """Opens a view. A script error, a breach of the content policy or a request to anywhere else fails the test."""
    pages, faults = [], []

    def open_page(inbox, view="", viewport=WIDE, **options):
        page = browser.new_page(viewport=viewport, **options)
        pages.append(page)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(inbox.address) or faults.append(request.url))
        page.goto(f"{inbox.address}#{view}")
        page.wait_for_selector(".letter, .cards", state="attached")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_keys_typed_ahead_mark_the_right_messages_and_undo(serve, visit):
    inbox = serve()
    page = visit(inbox, "arrival")
    press(page, "j", "s", "h", "j", "j", "s")
    expect(page.locator(".row .tag")).to_have_text(["Marked spam", "Marked not spam", "Marked spam"])
    assert [inbox.filter.taught(raw) for raw in NEWEST[:6]] == [None, "spam", "ham", None, None, "spam"]
    expect(page.locator("#toast")).to_contain_text(re.compile(r"Marked 1 message as spam\. .* other verdicts? changed"))
    press(page, "u", "u", "u")
    expect(page.locator(".row .tag")).to_have_count(0)
    expect(page.locator(".letter h2")).to_have_text(read_message(NEWEST[1]).subject)
    assert not any(map(inbox.filter.taught, NEWEST[:6]))


def test_several_messages_are_marked_at_once(serve, visit):
    inbox = serve()
    page = visit(inbox, "arrival")
    press(page, "J", "J", "j", "j", "x")
    page.locator(".tick").nth(7).click()
    expect(page.locator("#selection")).to_contain_text("5 selected")
    press(page, "s")
    expect(page.locator("#toast")).to_contain_text("Marked 5 messages as spam")
    assert [place for place, raw in enumerate(NEWEST[:9]) if inbox.filter.taught(raw)] == [0, 1, 2, 4, 7]
    expect(page.locator("#selection")).to_be_hidden()


def test_an_empty_filter_starts_in_training_and_becomes_ready(serve, visit):
    inbox = serve(lessons=[])
    page = visit(inbox)
    expect(page.locator("#title")).to_have_text("Train")
    expect(page.locator("#overview")).to_contain_text("Still learning")
    truth = {row["id"]: label for row, (_, label) in zip(inbox.rows(), reversed(MAIL), strict=True)}
    for marks in range(1, 5):
        current = int(page.locator(".row.current").get_attribute("data-id"))
        press(page, truth[current][0])
        expect(page.locator("#pager")).to_contain_text(f"of {len(MAIL) - marks}")
    press(page, "5")
    expect(page.locator(".chart").first).to_be_visible()
    inbox.filter.train(LESSONS)
    expect(page.locator("#meter")).to_contain_text("The filter is ready")


def test_pages_bands_and_search(serve, visit):
    inbox = serve(letter("Zebra shoes"))
    inbox.filter.configure(ham_threshold=-0.9, spam_threshold=0.9)
    page = visit(inbox)
    press(page, "]")
    expect(page.locator("#pager")).to_contain_text("51–100 of 131")
    press(page, "k")
    expect(page.locator("#pager")).to_contain_text("1–50 of 131")
    press(page, "G")
    expect(page.locator(".row").last).to_have_class(re.compile("spam current"))
    press(page, "b")
    expect(page.locator(".band.unsure + .row.current")).to_contain_text("Unsure")
    press(page, "/")
    page.keyboard.type("zebra shoes\n")
    expect(page.locator(".row")).to_have_count(1)
    assert not inbox.settled()["can_undo"]  # The letters were typed, not obeyed.
    press(page, "Escape", "3")
    expect(page.locator(".row.unsure")).to_have_count(len(inbox.rows("unsure")[:50]))
    expect(page.locator(".row:not(.unsure)")).to_have_count(0)


def test_markup_in_mail_stays_text(serve, visit):
    inbox = serve(
        letter(
            "<img src=x onerror=document.title='ran'>",
            "<p>Shown &lt;b&gt;text&lt;/b&gt;</p><script>document.title='ran'</script><img src='/pixel'>"
            "<a href='/link'>link</a>",
            sender='"<b>Bold</b>" <ann@example.org>',
            headers="Content-Type: text/html\n",
        )
    )
    page = visit(inbox, "arrival")
    expect(page.locator(".letter h2")).to_have_text("<img src=x onerror=document.title='ran'>")
    expect(page.locator(".row.current .who")).to_have_text("<b>Bold</b>")
    expect(page.locator(".letter .text")).to_contain_text("Shown <b>text</b>")
    expect(page.locator("#mail img, #mail script, #mail a, .letter b")).to_have_count(0)
    assert page.title() == "Arrival · Mailmargin"


def test_the_record_draws_and_sets_a_threshold(serve, visit):
    inbox = serve()
    page = visit(inbox, "record")
    expect(page.locator(".chart")).to_have_count(3)
    page.get_by_role("button", name="Use +1.00").press("Enter")
    expect(page.locator("tr.in-use")).to_contain_text("+1.00")
    assert inbox.filter.thresholds.spam == 1


def test_a_phone_fits_every_view_and_marks_by_touch(serve, visit):
    inbox = serve(letter("W" * 300, "w" * 3000, "w" * 200 + "@example.org"))
    page = visit(inbox, "arrival", PHONE, has_touch=True, color_scheme="dark")
    too_wide = "[...document.querySelectorAll('body, main, .rows, .reader, .record')]"
    too_wide += ".filter((part) => part.scrollWidth > part.clientWidth).map((part) => part.className)"
    for view in ("Ranked", "Unsure", "Train", "Record", "Arrival"):
        page.locator("nav").get_by_role("button", name=view).tap()
        expect(page.locator("#title")).to_have_text(view)
        assert page.evaluate(too_wide) == []
    page.locator(".row").first.tap()
    expect(page.locator(".letter h2")).to_be_visible()
    assert page.evaluate(too_wide) == []
    page.locator("#reader").get_by_role("button", name="Spam", exact=True).tap()
    expect(page.locator("#toast")).to_contain_text("Marked 1 message as spam")
    page.get_by_role("button", name="Back").tap()
    expect(page.locator(".row").first).to_contain_text("Marked spam")


def test_the_theme_follows_the_system_until_it_is_switched(serve, visit):
    page = visit(serve(), color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 18, 24)")
    press(page, "t", "?")
    expect(page.locator("body")).to_have_css("background-color", "rgb(244, 243, 239)")
    expect(page.get_by_role("dialog")).to_contain_text("Accept sender")
