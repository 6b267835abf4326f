"""A guess at whether an element's text can be seen, from the attributes and styles that mail hides text with.

A "look" is a set of flags that an element inherits from its parent and then changes. Names and values are compared as
digests, which ignore case and spaces. `html` and `css` are uint8 (n,) throughout, and are never changed.
"""

from typing import cast

import numpy as np

from mailmargin.spam.reading.ascii import (
    BANG,
    CLOSE_BRACE,
    COLON,
    COMMA,
    DOT,
    HASH,
    LOWER_CASE_BIT,
    MINUS,
    NINE,
    OPEN_BRACE,
    SEMICOLON,
    SPACE,
    ZERO,
)
from mailmargin.spam.reading.find_byte import find_byte
from mailmargin.support.jit import compiled

INT_0 = cast(int, np.int64(0))  # Given a literal 0, Numba would compile each function that takes it a second time.

# Flags that children inherit.
GONE = 1 << 0  # Nothing inside can show.
TINY = 1 << 1
WHITE = 1 << 2
ON_COLOUR = 1 << 3  # Some background may make white text show.
INVISIBLE = 1 << 4  # visibility: hidden, which a child can undo.
FOREIGN = 1 << 5  # Inside SVG or MathML.
# Flags of the element alone, which `settled` turns into GONE.
_UNDISPLAYED = 1 << 6
_FLAT = 1 << 7
_CLIPPED = 1 << 8

_OWN_FLAGS = _UNDISPLAYED | _FLAT | _CLIPPED
HIDING_FLAGS = GONE | INVISIBLE | _UNDISPLAYED | _FLAT  # Those by which a style sheet is taken to hide text.

MAX_RULES = 200  # Selectors that hide text or set a background. Each element is compared with them all.
# The columns of a rule. A digest of 0 matches any element.
RULE_TAG = 0
RULE_NAME = 1  # A class or an id.
RULE_FLAGS = 2

_SMALLEST_PIXELS = 3  # Or points. Smaller letters cannot be read.
_OFF_SCREEN = -500  # Pixels. An offset past this is no adjustment of the layout.
_PIXELS_OR_POINTS = ord("p")
_DIGEST_BASE = 257  # Above any byte, so that no two names of up to six bytes share a digest.
_DIGEST_MASK = (1 << 54) - 1  # Keeps the next step within 63 bits.
_IN_SELECTOR_NAME = np.array([chr(byte).isalnum() or chr(byte) in "_-" for byte in range(256)])


def digest_of(text: bytes | np.ndarray, start: int, end: int) -> int:
    """A number that stands for `text[start:end]`; 0 if that is blank."""
    value = 0
    for at in range(start, end):
        if text[at] > SPACE:
            value = (value * _DIGEST_BASE + (text[at] | LOWER_CASE_BIT)) & _DIGEST_MASK
    return value


digest = compiled(digest_of)


def named(name: str) -> int:
    return digest_of(name.encode(), 0, len(name))


def all_named(names: str) -> tuple[int, ...]:
    return tuple(map(named, names.split()))


_CLASS_AND_ID = all_named("class id")
_HIDDEN = named("hidden")
_SIZE = named("size")
_COLOUR = named("color")
_BACKGROUNDS = all_named("bgcolor background background-color background-image")
_WHITES = all_named("white #fff #ffffff ffffff #fefefe #fffffe rgb(255,255,255) transparent")
_DISPLAY = named("display")
_NONE = named("none")
_VISIBILITY = named("visibility")
_OVERFLOW = named("overflow")
_OPACITY = named("opacity")
_MAX_HEIGHT = named("max-height")
_FONT = named("font")
_FONT_SIZE = named("font-size")
_OFFSETS = all_named("left top margin-left margin-top text-indent")
_BEFORE_SELECTOR = (named(""), named("<!--"))  # Old mail wraps its style sheets in a comment.


@compiled(inline="always")
def is_visible(look: int) -> bool:
    return look & (GONE | TINY | INVISIBLE) == 0 and look & (WHITE | ON_COLOUR) != WHITE


@compiled(inline="always")
def settled(look: int) -> int:
    """The look of an element's content, once all its attributes have been read."""
    if look & _UNDISPLAYED or (look & _FLAT and look & _CLIPPED):
        look |= GONE
    return look & ~_OWN_FLAGS


@compiled
def with_attribute(look: int, tag: int, name: int, html: np.ndarray, start: int, end: int, rules: np.ndarray) -> int:
    """`look` after an attribute other than `style`, whose value is `html[start:end]`. `rules` are `read_rules`'."""
    if name in _CLASS_AND_ID:
        while len(rules) > 0 and start < end:
            stop = find_byte(html[:end], SPACE, start)
            look |= flags_by_rule(rules, tag, digest(html, start, stop))
            start = stop + 1
        return look
    if name == _COLOUR or name in _BACKGROUNDS:
        return _with_property(look, name, html, start, end)
    if name == _HIDDEN:
        return look | _UNDISPLAYED
    return look & ~TINY if name == _SIZE else look


@compiled
def with_style(look: int, css: np.ndarray, start: int, end: int) -> int:
    """`look` after the declarations in `css[start:end]`."""
    while start < end:
        stop = find_byte(css[:end], SEMICOLON, start)
        colon = find_byte(css[:stop], COLON, start)
        if colon < stop:
            value_end = find_byte(css[:stop], BANG, colon)  # Before any !important.
            look = _with_property(look, digest(css, start, colon), css, colon + 1, value_end)
        start = stop + 1
    return look


@compiled(inline="always")
def flags_by_rule(rules: np.ndarray, tag: int, name: int) -> int:
    """What `rules` set on a `tag` with the class or id `name`; with a `name` of 0, on every such tag."""
    flags = 0
    for row in range(len(rules)):
        if rules[row, RULE_NAME] == name and (rules[row, RULE_TAG] == 0 or rules[row, RULE_TAG] == tag):
            flags |= rules[row, RULE_FLAGS]
    return flags


@compiled
def read_rules(css: np.ndarray) -> np.ndarray:
    """The rules of a style sheet that hide text or set a background, as int64 (rules, 3).

    Only selectors such as `td`, `.a`, `#a` and `td.a` count. Rules inside `@media` apply only to some screens.
    """
    rules = np.empty((MAX_RULES, 3), np.int64)
    count = 0
    depth = 0
    selectors = 0  # Where those of the current rule start.
    block = -1  # Where its declarations start, or -1 if it holds other rules.
    for at in range(len(css)):
        if css[at] == OPEN_BRACE:
            block = at + 1 if depth == 0 else -1
            depth += 1
        elif css[at] == CLOSE_BRACE:
            if block > 0:
                flags = with_style(INT_0, css, block, at) & (HIDING_FLAGS | _CLIPPED | ON_COLOUR)
                while flags & ~_CLIPPED and selectors < block and count < MAX_RULES:
                    stop = find_byte(css[: block - 1], COMMA, selectors)
                    if _read_selector(css[selectors:stop], rules[count]):
                        rules[count, RULE_FLAGS] = flags
                        count += 1
                    selectors = stop + 1
            depth = max(depth - 1, 0)
            selectors = at + 1
            block = -1
    return rules[:count]


@compiled(inline="always")
def _read_selector(css: np.ndarray, rule: np.ndarray) -> bool:
    """Whether `css` is one simple selector. Writes its tag and name to `rule`, int64 (3,)."""
    end = len(css)
    while end > 0 and css[end - 1] <= SPACE:
        end -= 1
    name = end
    while name > 0 and _IN_SELECTOR_NAME[css[name - 1]]:
        name -= 1
    if name == end:
        return False
    has_name = name > 0 and (css[name - 1] == DOT or css[name - 1] == HASH)
    tag_end = name - 1 if has_name else end
    tag = tag_end
    while tag > 0 and _IN_SELECTOR_NAME[css[tag - 1]]:
        tag -= 1
    rule[RULE_TAG] = digest(css, tag, tag_end)
    rule[RULE_NAME] = digest(css, name, end) if has_name else 0
    return digest(css, INT_0, tag) in _BEFORE_SELECTOR


@compiled
def _with_property(look: int, name: int, css: np.ndarray, start: int, end: int) -> int:
    """`look` after the property `name`, whose value is `css[start:end]`."""
    value = digest(css, start, end)
    if name == _COLOUR:
        return _with_flag(look, WHITE, value in _WHITES)
    if name in _BACKGROUNDS:
        return look if value in _WHITES else look | ON_COLOUR
    if name == _DISPLAY:
        return _with_flag(look, _UNDISPLAYED, value == _NONE)
    if name == _VISIBILITY:
        return _with_flag(look, INVISIBLE, value == _HIDDEN)
    if name == _OVERFLOW:
        return _with_flag(look, _CLIPPED, value == _HIDDEN)
    if name == _FONT:
        return look & ~TINY
    number, unit = _number(css, start, end)
    if name == _FONT_SIZE:
        return _with_flag(look, TINY, number == 0 or (unit == _PIXELS_OR_POINTS and number < _SMALLEST_PIXELS))
    if name == _MAX_HEIGHT:
        return _with_flag(look, _FLAT, number == 0)
    if (name == _OPACITY and number == 0) or (name in _OFFSETS and number < _OFF_SCREEN):
        return look | GONE
    return look


@compiled(inline="always")
def _with_flag(look: int, flag: int, is_set: bool) -> int:
    return look | flag if is_set else look & ~flag


@compiled
def _number(css: np.ndarray, at: int, end: int) -> tuple[float, int]:
    """The number that `css[at:end]` starts with (NaN if none), and the first letter of its unit (0 if none)."""
    number = 0.0
    scale = 1.0
    has_digits = False
    in_fraction = False
    while at < end:
        if ZERO <= css[at] <= NINE:
            has_digits = True
            number = number * 10 + (css[at] - ZERO)
            if in_fraction:
                scale *= 0.1
        elif css[at] == DOT:
            in_fraction = True
        elif css[at] == MINUS and not has_digits:
            scale = -scale
        elif has_digits or css[at] > SPACE:
            break
        at += 1
    unit = css[at] | LOWER_CASE_BIT if at < end else 0
    return (number * scale if has_digits else np.nan), unit
