"""The Jinja environment of every campaign page. Users' text is escaped, and stays text."""

import re

import jinja2
from markupsafe import Markup, escape

from mailmargin.support.text import printable

_RIGHT_TO_LEFT = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"  # Hebrew, Arabic and their neighbours.
_RIGHT_TO_LEFT_NAME = re.compile(f"({_RIGHT_TO_LEFT}(?:[^'\"]*{_RIGHT_TO_LEFT})?)")


def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mailmargin.campaign.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"as": format, "printable": printable, "isolated": _isolated}
    return environment


def _isolated(sentence: str) -> Markup:
    """A right-to-left name would otherwise pull the figures that follow it out of order."""
    pieces = _RIGHT_TO_LEFT_NAME.split(printable(sentence))
    return Markup().join(
        Markup("<bdi>%s</bdi>") % piece if at % 2 else escape(piece) for at, piece in enumerate(pieces)
    )
