"""The page's flows in Chromium and Firefox."""

import itertools
import re
from contextlib import ExitStack
from email.message import EmailMessage

import pytest
from playwright.sync_api import expect

from benchmarks.browser import chromium, firefox
from benchmarks.postgresql import postgresql
from mailmargin.spam import Filter, read_message
from mailmargin.spam.inbox.mail.account import AccountMail
from tests.spam.inbox.serving import LESSONS, MAIL, connector, letter, serving, text_of, write_maildir, write_mbox

WIDE, PHONE = {"width": 1400, "height": 850}, {"width": 340, "height": 700}
NEWEST = [raw for raw, _ in reversed(MAIL)]
NEWSLETTERS = [letter(f"Walking club news {n}", "Agenda for the garden survey on Monday. " * 3) for n in range(6)]
LOOK_MILLISECONDS = 230  # Long enough for the page to believe that a message it opened has been seen.

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module", params=[chromium, firefox])
def browser(request):
    with request.param() as running:
        yield running.new_context()  # Each tab has its own storage, and Firefox is slow to make a context.


@pytest.fixture
def visit(browser, serve):
    """Opens a view. A script error, a breach of the content policy or a request to anywhere else fails the test."""
    pages, faults = [], []

    def open_page(inbox, view="", viewport=WIDE):
        page = browser.new_page()
        page.set_viewport_size(viewport)
        pages.append(page)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(inbox.address) or faults.append(request.url))
        page.goto(f"{inbox.address}#{view}")
        page.wait_for_selector(".letter, .cards", state="attached")
        page.wait_for_timeout(LOOK_MILLISECONDS)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture(scope="module")
def database():
    with postgresql(fsync=False) as running:
        yield running


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def answer(page, key):
    """Press a key that changes something, and look at the result."""
    press(page, key)
    page.wait_for_selector('body:not(:has(.row.pending)) #status[aria-busy="false"]')
    page.wait_for_timeout(LOOK_MILLISECONDS)


def open_id(page):
    return int(page.locator(".letter").get_attribute("data-id"))


def listed(page):
    return page.locator(".row").evaluate_all("rows => rows.map((row) => Number(row.dataset.id))")


def taught(inbox, count=6):
    return [inbox.filter.taught(raw) for raw in NEWEST[:count]]


def test_keys_mark_the_open_message_and_each_tab_undoes_its_own(serve, visit):
    inbox = serve()
    page = visit(inbox, "arrival")
    press(page, "j")
    answer(page, "s")
    answer(page, "h")
    expect(page.locator("#status")).to_contain_text(re.compile(r"Marked “.+” as not spam\. .* other verdicts? changed"))
    other = visit(inbox, "arrival")
    expect(other.get_by_role("button", name="Undo")).to_be_disabled()
    answer(other, "s")
    assert taught(inbox, 4) == ["spam", "spam", "ham", None]
    page.bring_to_front()
    page.reload()
    page.wait_for_selector(".letter")
    answer(page, "u")
    answer(page, "u")
    expect(page.locator(".letter h2")).to_have_text(read_message(NEWEST[1]).subject)
    expect(page.locator("#status")).to_contain_text(f"Undone: marked “{read_message(NEWEST[1]).subject[:20]}")
    assert taught(inbox, 4) == ["spam", None, None, None]


def test_a_double_click_or_a_stalled_server_marks_one_message(serve, visit):
    inbox = serve()
    page = visit(inbox, "arrival")
    page.wait_for_timeout(300)
    spam = page.locator("#reader").get_by_role("button", name="Spam", exact=True)
    spam.click()
    spam.dispatch_event("click", {"detail": 2})  # On a busy machine, Firefox's driver is too slow to click twice.
    expect(page.locator("#status")).to_contain_text(re.compile("Marked .* ignored"))
    page.locator(".row").nth(3).click()
    with inbox.review.turn():
        for _ in range(4):
            press(page, "s")
            page.wait_for_timeout(100)
        expect(page.locator("#status .spinner")).to_be_visible()
    expect(page.locator(".row .tag")).to_have_text(["Marked spam", "Marked spam"])
    expect(page.locator(".row").nth(3)).to_have_class(re.compile("current"))
    assert taught(inbox) == ["spam", None, None, "spam", None, None]


def test_the_readers_buttons_leave_ticked_rows_alone(serve, visit):
    inbox = serve()
    page = visit(inbox, "arrival")
    press(page, "J", "j", "j")
    page.locator("#reader").get_by_role("button", name="Not spam").click()
    expect(page.locator(".row .tag")).to_have_text(["Marked not spam"])
    page.locator(".tick").nth(5).click()
    expect(page.locator("#selection")).to_contain_text("3 selected")
    answer(page, "s")
    expect(page.locator("#status")).to_contain_text("Marked 3 messages as spam")
    assert taught(inbox) == ["spam", "spam", None, "ham", None, "spam"]
    press(page, "x", "]")
    expect(page.locator("#selection")).to_be_hidden()


def test_working_down_unsure_skips_nothing(serve, visit):
    inbox = serve(lessons=MAIL[:14])
    inbox.filter.configure(ham_threshold=-0.5, spam_threshold=0.5)
    inbox.settled()
    page = visit(inbox, "unsure")
    before, seen = listed(page), []
    for key in "hjhhjh":
        seen.append(open_id(page))
        answer(page, key)
    assert seen == before[:6] and listed(page)[: len(before)] == before
    page.get_by_role("button", name="Sort again").click()
    expect(page.locator(".row:not(.unsure)")).to_have_count(0)


def test_the_verdicts_that_a_mark_changed_can_be_seen(serve, visit):
    page = visit(serve(*NEWSLETTERS), "arrival")
    answer(page, "s")
    page.get_by_role("button", name=re.compile(r"See \d+ changed")).click()
    expect(page.locator("#title")).to_have_text("Changed")
    expect(page.locator(".row", has_text="Walking club news")).to_have_count(5)
    expect(page.locator(".row .tag").first).to_contain_text("Was ")


def test_training_stays_at_the_top_of_its_queue_and_says_what_it_lacks(serve, visit, tmp_path):
    files = write_maildir(tmp_path / "Maildir", [raw for raw, _ in MAIL])
    inbox = serve(mail=[tmp_path / "Maildir"], lessons=[])
    page = visit(inbox)
    expect(page.locator("#title")).to_have_text("Train")
    expect(page.locator("#overview")).to_contain_text("too little mail")
    file_of = {row["id"]: file for row, file in zip(inbox.rows(), reversed(files), strict=True)}
    skipped = open_id(page)
    press(page, "j")
    answer(page, "s")
    file_of[open_id(page)].unlink()
    expect(page.locator(".letter")).to_contain_text("moved or deleted")
    press(page, "j")
    answer(page, "h")
    expect(page.locator(".range")).to_have_text(f"1–50 of {len(MAIL) - 3}")
    assert open_id(page) == listed(page)[0] and skipped not in listed(page)
    inbox.filter.train(LESSONS)
    expect(page.locator("#overview")).to_contain_text("The filter is ready")
    inbox.filter.configure(spam_threshold=3)
    expect(page.locator("#overview")).to_contain_text("The threshold that you set is why")
    page.locator("#overview").get_by_role("button", name="Let the filter choose").click()
    expect(page.locator("#overview")).to_contain_text("The filter is ready")


def test_back_reload_and_a_cleared_search_keep_the_place(serve, visit):
    inbox = serve(letter("Zebra’s shoes"))
    inbox.filter.configure(ham_threshold=-0.9, spam_threshold=0.9)
    page = visit(inbox)
    press(page, "]")
    expect(page.locator(".range")).to_have_text("51–100 of 131")
    press(page, *"j" * 20)
    place = page.locator(f"#message-{open_id(page)}.current")
    scroll = page.locator("#rows").evaluate("rows => rows.scrollTop")
    page.reload()
    expect(place).to_be_in_viewport()
    assert page.locator("#rows").evaluate("rows => rows.scrollTop") == scroll > 0

    press(page, "/")
    page.keyboard.type("zebra's shoes\n")
    expect(page.locator(".row mark.hit")).to_have_text(["Zebra’s", "shoes"])
    expect(page.locator("#overview")).to_contain_text("Not searched")
    press(page, "Escape")
    expect(place).to_be_in_viewport()
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()  # The letters were typed, not obeyed.

    press(page, "3")
    expect(page.locator(".row:not(.unsure)")).to_have_count(0)
    page.evaluate("history.back()")
    expect(page.locator("#title")).to_have_text("Ranked")
    expect(place).to_be_in_viewport()
    press(page, "G")
    expect(page.locator(".row").last).to_have_class(re.compile("spam current"))
    press(page, "b")
    expect(page.locator(".band.unsure + .row.current")).to_contain_text("Unsure")


def test_mail_is_explained_readable_and_inert(serve, visit):
    picture = EmailMessage()
    picture.set_content(b"GIF89a", maintype="image", subtype="gif")
    picture["Subject"] = "Look"
    markup = letter(
        "<img src=x onerror=document.title='ran'>",
        "<p>Shown &lt;b&gt;text&lt;/b&gt;</p><script>document.title='ran'</script><img src='/pixel' alt='Sale'>"
        "<a href='/link'>link</a>",
        sender='"<b>Bold</b>" <ann@example.org>',
        headers="Content-Type: text/html\n",
    )
    page = visit(serve(next(raw for raw, label in LESSONS if label == "spam"), bytes(picture), markup), "arrival")
    expect(page.locator(".letter h2")).to_have_text("<img src=x onerror=document.title='ran'>")
    expect(page.locator(".row.current .who")).to_have_text("<b>Bold</b>")
    expect(page.locator(".letter .text")).to_have_text("Shown <b>text</b> [Picture: Sale] link")
    expect(page.locator("#mail img, #mail script, #mail a, .text b")).to_have_count(0)
    assert page.title() == "Arrival · Mailmargin"
    press(page, "j")
    expect(page.locator(".letter")).to_contain_text(re.compile("no text, only pictures.*Unnamed picture"))
    press(page, "j")
    expect(page.locator(".sentence")).to_contain_text("This looks like spam, mainly because of")
    expect(page.locator(".numbers table")).to_be_hidden()
    page.get_by_text("The numbers").click()
    expect(page.locator(".numbers table")).to_be_visible()


def test_senders_are_set_up_blocked_and_removed_on_the_page(serve, visit, tmp_path):
    checked = "Authentication-Results: mx.example; dmarc=pass\n"
    mail = [letter("unproved", sender="bob@example.net"), *(letter(f"Note {n}", headers=checked) for n in range(3))]
    page = visit(serve(mail=[write_mbox(tmp_path / "few", mail)], lessons=[]), "arrival")
    dialog = page.locator("#senders")
    press(page, "a")
    expect(dialog).to_contain_text("Accepting is off")
    dialog.get_by_role("button", name="Yes, trust mx.example").click()
    expect(dialog).to_contain_text("now counts as wanted mail")
    press(page, "Escape")
    expect(page.locator(".row .tag")).to_have_text(["Accepted"] * 3)
    page.locator(".row").last.click()
    page.locator("#reader").get_by_role("button", name="Accept sender").click()
    expect(dialog).to_contain_text("Nothing proves that this message is from bob@example.net")
    expect(dialog.get_by_role("button", name="Mark this message as not spam")).to_be_visible()
    dialog.get_by_role("button", name="Remove bob@example.net").click()
    dialog.get_by_role("textbox").fill("@Example.net")
    dialog.get_by_role("button", name="Block").click()
    expect(page.locator(".row.spam .tag")).to_have_text("Blocked")


def test_the_record_shows_both_thresholds_and_keeps_its_scroll_and_focus(serve, visit):
    inbox = serve()
    page = visit(inbox, "record", {"width": 800, "height": 600})
    expect(page.locator(".chart")).to_have_count(3)
    use = page.get_by_role("button", name="Use +1.00")
    use.focus()
    scroll = page.locator("#record").evaluate("record => record.scrollTop")
    press(page, "Enter")
    expect(page.locator(".threshold")).to_have_text([re.compile("Ham below .*Chosen"), "Spam from +1.00Set by you"])
    expect(use).to_be_focused()
    expect(use).to_be_in_viewport()
    assert scroll > 0 and page.locator("#record").evaluate("record => record.scrollTop") == pytest.approx(
        scroll, abs=60
    )
    assert inbox.filter.thresholds.spam == 1


def test_a_phone_fits_every_view_and_nothing_covers_a_control(serve, visit):
    inbox = serve(letter("W" * 300, "w" * 3000, "w" * 200 + "@example.org"))
    page = visit(inbox, "arrival", PHONE)
    too_wide = "[...document.querySelectorAll('body, main, .rows, .reader, .record, .pager, .top, nav')]"
    too_wide += ".filter((part) => part.scrollWidth > part.clientWidth).map((part) => part.className)"
    for view in ("Ranked", "Unsure", "Train", "Record", "Changed", "Arrival"):
        page.locator("nav").get_by_role("button", name=view).click()
        expect(page.locator("#title")).to_have_text(view)
        assert page.evaluate(too_wide) == []
    page.locator(".row").first.click()
    expect(page.locator(".letter .text")).to_be_visible()
    assert page.evaluate(too_wide) == []
    page.wait_for_timeout(500)
    page.locator("#reader").get_by_role("button", name="Spam", exact=True).click()
    expect(page.locator("#status")).to_contain_text("Marked “WWW")
    boxes = [page.locator(part).bounding_box() for part in (".letter h2", ".actions", "#status", "nav")]
    assert all(upper["y"] + upper["height"] <= lower["y"] + 1 for upper, lower in itertools.pairwise(boxes))
    page.evaluate("history.back()")
    expect(page.locator(".row").first).to_be_visible()
    expect(page.locator(".row").first).to_contain_text("Marked spam")
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".row .tag")).to_have_count(0)


def test_every_key_has_a_button(serve, visit):
    page = visit(serve(lessons=[]))
    expect(page.locator("body")).to_have_css("background-color", "rgb(244, 243, 239)")
    page.get_by_role("button", name="All commands").click()
    buttons = page.locator("#help [data-command]").evaluate_all("all => all.map((button) => button.dataset.command)")
    assert buttons == page.evaluate("import('./keys.js').then(({ COMMANDS }) => Object.keys(COMMANDS))")
    page.locator("#help").get_by_role("button", name="Light or dark").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 18, 24)")


def test_a_tab_from_an_earlier_start_says_so(visit, home, tmp_path):
    mail = [write_mbox(tmp_path / "few", [letter("zebra")])]
    with ExitStack() as first:
        inbox = first.enter_context(serving(home, mail, []))
        page = visit(inbox)
    expect(page.locator("#problem")).to_contain_text("not running")
    with serving(home, mail, [], port=inbox.origin.rpartition(":")[2]):
        expect(page.locator("#problem")).to_contain_text("from an earlier start")


def test_imap_mail_arrives_and_moves_with_lessons_in_postgresql(serve, visit, server, database, home):
    login, store = server.new_login("Junk"), database.new_database()
    server.fill(login, [letter("zebra"), letter("yak")])
    inbox = serve(mail=AccountMail(connector(server, login)), lessons=LESSONS[:60], store=store)
    page = visit(inbox, "arrival")
    opened = text_of(inbox.get(f"messages/{open_id(page)}")["subject"])
    with server.client(login) as client:
        client.append("INBOX", letter("fresh"))
        expect(page.locator(".row").first).to_contain_text("fresh")
        answer(page, "m")
        expect(page.locator(".row", has_text=opened).locator(".tag")).to_have_text(["Marked spam", "In Junk"])
        assert client.folder_status("Junk")[b"MESSAGES"] == 1
        answer(page, "u")
        assert (client.folder_status("Junk")[b"MESSAGES"], inbox.filter.taught(letter(opened))) == (0, None)
    with Filter(home, store=store) as other:
        other.learn(letter("fresh"), "ham")
    expect(page.locator(".row .tag")).to_have_text(["Marked not spam"])
