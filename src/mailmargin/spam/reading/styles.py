"""Whether an element's text can be seen, going by the attributes and inline styles that mail hides text with.

A look is a set of flags that an element inherits from its parent and then changes. Names and values are compared as
digests, which ignore case and spaces.
"""

import numpy as np

from mailmargin.spam.reading.find_byte import find_byte
from mailmargin.support.jit import compiled

GONE, TINY, WHITE, ON_COLOUR = 1, 2, 4, 8

_SMALLEST_PIXELS, _OFF_SCREEN = 3, -500
_SPACE, _BANG, _MINUS, _DOT, _ZERO, _NINE, _COLON, _SEMICOLON, _P = b" !-.09:;p"


def digest_of(text: bytes | np.ndarray, start: int, end: int) -> int:
    """The digest of `text[start:end]`, up to any `!important`."""
    value = 0
    for at in range(start, end):
        if text[at] == _BANG:
            break
        if text[at] > _SPACE:
            value = (value * 131 + (text[at] | 32)) & ((1 << 55) - 1)
    return value


digest = compiled(digest_of)


def digests(names: str) -> tuple[int, ...]:
    return tuple(digest_of(name, 0, len(name)) for name in names.encode().split())


_STYLE, _HIDDEN, _COLOUR, _SIZE, _CLASS, _ID = digests("style hidden color size class id")
_DISPLAY, _VISIBILITY, _OPACITY, _MAX_HEIGHT, _FONT, _FONT_SIZE, _NONE = digests(
    "display visibility opacity max-height font font-size none"
)
_OFFSETS = digests("left top margin-left margin-top text-indent")
_BACKGROUNDS = digests("bgcolor background background-color background-image")
_WHITES = digests("white #fff #ffffff ffffff #fefefe #fffffe rgb(255,255,255) transparent")


@compiled
def is_visible(look: int) -> bool:
    return not look & (GONE | TINY) and look & (WHITE | ON_COLOUR) != WHITE


@compiled
def with_attribute(look: int, name: int, html: np.ndarray, start: int, end: int, hidden_names: np.ndarray) -> int:
    """`look` after the attribute whose value is `html[start:end]`. `hidden_names` are classes and ids that hide."""
    if name == _STYLE:
        return with_style(look, html, start, end)
    if name == _HIDDEN or (name in (_CLASS, _ID) and _names_any(html, start, end, hidden_names)):
        return look | GONE
    if name == _COLOUR or name in _BACKGROUNDS:
        return _with_property(look, name, html, start, end)
    return look & ~TINY if name == _SIZE else look


@compiled
def with_style(look: int, css: np.ndarray, start: int, end: int) -> int:
    """`look` after the declarations in `css[start:end]`."""
    while start < end:
        stop = find_byte(css[:end], _SEMICOLON, start)
        colon = find_byte(css[:stop], _COLON, start)
        if colon < stop:
            look = _with_property(look, digest(css, start, colon), css, colon + 1, stop)
        start = stop + 1
    return look


@compiled
def _with_property(look: int, name: int, css: np.ndarray, start: int, end: int) -> int:
    value = digest(css, start, end)
    if name == _COLOUR:
        return look | WHITE if value in _WHITES else look & ~WHITE
    if name in _BACKGROUNDS:
        return look if value in _WHITES else look | ON_COLOUR
    if name == _FONT:
        return look & ~TINY
    number, unit = _number(css, start, end)
    if name == _FONT_SIZE:
        return look | TINY if number == 0 or (unit == _P and number < _SMALLEST_PIXELS) else look & ~TINY
    hides = (name == _DISPLAY and value == _NONE) or (name == _VISIBILITY and value == _HIDDEN)
    hides |= (name in (_OPACITY, _MAX_HEIGHT) and number == 0) or (name in _OFFSETS and number < _OFF_SCREEN)
    return look | GONE if hides else look


@compiled
def _number(css: np.ndarray, at: int, end: int) -> tuple[float, int]:
    """The number that a value starts with (NaN if none), and the first letter of its unit."""
    digits, number, scale, in_fraction = 0, 0.0, 1.0, False
    while at < end:
        if _ZERO <= css[at] <= _NINE:
            digits, number = digits + 1, number * 10 + (css[at] - _ZERO)
            scale *= 0.1 if in_fraction else 1.0
        elif css[at] == _DOT:
            in_fraction = True
        elif css[at] == _MINUS and not digits:
            scale = -scale
        elif digits or css[at] > _SPACE:
            break
        at += 1
    return number * scale if digits else np.nan, css[at] | 32 if at < end else 0


@compiled
def _names_any(html: np.ndarray, start: int, end: int, names: np.ndarray) -> bool:
    while len(names) and start < end:
        stop = find_byte(html[:end], _SPACE, start)
        name = digest(html, start, stop)
        for known in names:
            if name == known:
                return True
        start = stop + 1
    return False
