"""What the page may ask and order. Every field is checked here."""

import json
import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from mailmargin.spam.inbox.changes import Changes, Outcome
from mailmargin.spam.inbox.orders import VIEWS, Orders
from mailmargin.spam.inbox.review import Review
from mailmargin.spam.inbox.scoreboard import Band
from mailmargin.spam.inbox.search import terms_of
from mailmargin.spam.inbox.shifts import NEVER
from mailmargin.spam.inbox.suggestions import how_picked
from mailmargin.spam.inbox.views.lists import Window, band_counts, describe_rows, list_page
from mailmargin.spam.inbox.views.message import describe_content
from mailmargin.spam.inbox.views.meter import describe_meter
from mailmargin.spam.inbox.views.record import describe_record
from mailmargin.spam.inbox.views.senders import describe_senders
from mailmargin.support.errors import InputError, MailmarginError

MOST_ROWS_AT_ONCE = 1000  # Each is a lesson of its own, and holds up the page for some milliseconds.
TYPED_CHARACTERS = 200  # Of a search, a sender or a server's name.
_NUMBER_DIGITS = 9
_LARGEST_THRESHOLD = 100  # Far beyond any margin.

_COMMAND = re.compile(r"mailmargin spam .*")

Fields = Mapping[str, Any]
Handler = Callable[[Fields], object]


class Api:
    def __init__(self, review: Review, place_options: str) -> None:
        self._review = review
        self._place_options = place_options
        self._changes = Changes(review)
        self._orders = Orders(review)

    def questions(self) -> dict[str, Handler]:
        handlers = {"summary": self._summary, "list": self._list, "record": self._record, "senders": self._senders}
        return self._in_turn(handlers) | {"messages/{row}": self._message}

    def commands(self) -> dict[str, Handler]:
        return self._in_turn(
            {
                "mark": self._mark,
                "move": self._move,
                "list-senders": self._list_senders,
                "trust": self._trust,
                "thresholds": self._thresholds,
                "undo": lambda fields: self._changes.undo(_number(fields.get("number"))),
                "add-junk": self._add_junk,
            }
        )

    def _in_turn(self, handlers: Mapping[str, Handler]) -> dict[str, Handler]:
        def in_turn(handler: Handler) -> Handler:
            def handle(fields: Fields) -> object:
                with self._review.turn():
                    self._review.notice_other_teachers()
                    return handler(fields)

            return handle

        return {path: in_turn(handler) for path, handler in handlers.items()}

    # Questions

    def _summary(self, fields: Fields) -> Fields:
        """With `round`, it also counts the verdicts that changed in that round."""
        review = self._review
        bands, shifted = review.scores.bands(), review.shifted()
        meter = describe_meter(review)
        for text in ("advice", "why_no_prediction"):
            meter[text] = _COMMAND.sub(lambda command: command[0] + self._place_options, meter[text])
        in_round = shifted.rounds == (_optional_number(fields, "round") or -1)
        moves = Counter(zip(shifted.before[in_round].tolist(), bands[in_round].tolist(), strict=True))
        return {
            "version": review.version,
            "loading": review.loading,
            "loaded": len(review.catalog),
            "found": review.mail.found,
            "stale": review.scores.stale,
            "settled": review.settled,
            "problem": review.problem,
            "counts": band_counts(bands[review.catalog.present]),
            "changed": int(np.count_nonzero(shifted.rounds != NEVER)),
            "shifts": [(Band(was).name, Band(now).name, messages) for (was, now), messages in sorted(moves.items())],
            "thresholds": review.scores.thresholds,
            "meter": meter,
            "can_move": review.mail.can_move,
        }

    def _list(self, fields: Fields) -> Fields:
        """Without `order` the view is sorted afresh, with the rows in `last` at its end. `hold` admits no newcomers."""
        view = _one_of(fields.get("view"), list(VIEWS))
        last = [_number(row) for row in fields.get("last", "").split(",") if row]
        window = Window(
            _number(fields.get("first", 0)),
            _optional_number(fields, "top"),
            _optional_number(fields, "around"),
            Band[_one_of(fields["label"], list(Band.__members__))] if "label" in fields else None,
        )
        number = _optional_number(fields, "order")
        order = self._orders.get(number, view, _query(fields), last)
        if order.number == number and "hold" not in fields:
            order.admit_newcomers()
        return list_page(self._review, order, window) | {"summary": self._summary(fields)}

    def _record(self, fields: Fields) -> Fields:
        return describe_record(self._review) | {"summary": self._summary(fields)}

    def _senders(self, fields: Fields) -> Fields:
        return describe_senders(self._review, self._row(fields["row"]) if "row" in fields else None)

    def _message(self, fields: Fields) -> Fields:
        """The mail is read outside the turn, so that a slow server holds up nothing else."""
        review, terms = self._review, terms_of(_query(fields))
        with review.turn():
            review.notice_other_teachers()
            row = self._row(fields["row"])
            review.scores.freshen(np.array([row]))
            entry, (shown,) = review.catalog.entries[row], describe_rows(review, [row], terms)
        if shown["gone"]:
            return shown | {"problem": "This message has been moved or deleted.", "content": None}
        try:
            raw = review.read(entry)
        except MailmarginError as error:
            return shown | {"problem": str(error), "content": None}
        damage = "This message is damaged, or is not mail. It was scored on what could be read."
        content = describe_content(review.filter, raw, terms)
        return shown | {"problem": damage if entry.unreadable else None, "content": content}

    # Commands

    def _mark(self, fields: Fields) -> Outcome:
        rows, label = self._rows(fields), _one_of(fields.get("label", ""), ["spam", "ham", None])
        view = _one_of(fields.get("view", "arrival"), list(VIEWS))
        return self._changes.mark(rows, label, how_picked(self._review, view, rows, label))

    def _move(self, fields: Fields) -> Outcome:
        return self._changes.move(self._rows(fields), _one_of(fields.get("to"), ["junk", "inbox"]) == "junk")

    def _list_senders(self, fields: Fields) -> Outcome:
        listing = _one_of(fields.get("as", ""), ["accepted", "blocked", None])
        if "rows" in fields:
            return self._changes.list_senders_of(self._rows(fields), listing)
        return self._changes.list_senders([_typed(fields.get("entry"))], listing)

    def _trust(self, fields: Fields) -> Outcome:
        return self._changes.trust(_typed(fields.get("server")).lower(), fields.get("trusted") is True)

    def _thresholds(self, fields: Fields) -> Outcome:
        margins = {f"{label}_threshold": fields[label] for label in ("ham", "spam") if label in fields}
        for margin in margins.values():
            if margin is not None and not (type(margin) in (int, float) and abs(margin) <= _LARGEST_THRESHOLD):
                raise InputError("A threshold is a margin, such as 0.5, or null.")
        return self._changes.set_thresholds(margins)

    def _add_junk(self, fields: Fields) -> Outcome:
        if self._review.mail.spare_junk_folder() is None:
            raise InputError("There is no other Junk folder to show.")
        self._review.mail.add_junk_folder()
        return Outcome("The Junk folder is shown too, until the page stops.", [], None, None)

    def _row(self, given: Any) -> int:
        if (row := _number(given)) >= len(self._review.catalog):
            raise InputError("There is no such message. Load the page again.")
        return row

    def _rows(self, fields: Fields) -> list[int]:
        rows = fields.get("rows")
        if not isinstance(rows, list) or not 0 < len(rows) <= MOST_ROWS_AT_ONCE:
            raise InputError(f"Select from 1 to {MOST_ROWS_AT_ONCE:,} messages.")
        return list(dict.fromkeys(map(self._row, rows)))


def _query(fields: Fields) -> str:
    return fields.get("query", "")[:TYPED_CHARACTERS]


def _typed(given: Any) -> str:
    if not isinstance(given, str) or len(given) > TYPED_CHARACTERS or not given.isprintable():
        raise InputError(f"Type one name, of at most {TYPED_CHARACTERS} characters.")
    return given.strip()


def _number(given: Any) -> int:
    text = str(given)
    if not (text.isascii() and text.isdigit() and len(text) <= _NUMBER_DIGITS):
        raise InputError("Messages, places and changes are numbered from 0.")
    return int(text)


def _optional_number(fields: Fields, name: str) -> int | None:
    return _number(fields[name]) if name in fields else None


def _one_of(given: Any, choices: list[Any]) -> Any:
    if given not in choices:
        raise InputError(f"Choose from {json.dumps(choices)}.")
    return given
