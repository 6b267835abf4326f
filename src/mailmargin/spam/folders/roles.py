"""What a folder is for, from its name in any common language, or from the server's special-use attribute."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal

from mailmargin.spam.folders import names

# "filed" is any folder of the owner's own.
# "view" repeats mail that may lie in another folder too, as Gmail's All Mail and Starred do.
# "aside" may hold spam or ham, as Quarantine and "Spam to check" do, so it says nothing.
Role = Literal["inbox", "junk", "bin", "drafts", "sent", "filed", "view", "aside"]

# RFC 6154 and RFC 8457.
SPECIAL_USES: dict[str, Role] = {
    "\\junk": "junk",
    "\\trash": "bin",
    "\\drafts": "drafts",
    "\\sent": "sent",
    "\\all": "view",
    "\\flagged": "view",
    "\\important": "view",
}
NAMES: dict[Role, tuple[str, ...]] = {
    "junk": names.JUNK,
    "bin": names.BIN,
    "drafts": names.DRAFTS,
    "sent": names.SENT,
    "view": names.ALL_MAIL,
}

_GMAIL_PARENTS = ("[gmail]", "[google mail]")
_SAYS_WANTED = re.compile(r"\bham\b|\b(?:not?|non|kein)[\W_]?(?:spam|junk)|false[\W_]?positive")
_SAYS_SUSPECT = re.compile(r"spam|junk|unsure|quarant|phish|virus|^bulk$")


def folded(name: str) -> str:
    """A name without its letter case, accents, spaces and punctuation, which differ between programs."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name.casefold().replace("\u0131", "i"))))


_ROLE_OF_NAME = {folded(name): role for role, spellings in NAMES.items() for name in spellings}


def role_of(name: str, delimiter: str | None = "/", special_uses: Iterable[str] = ()) -> Role:
    """The role of a folder such as `INBOX.Papierkorb` or `[Gmail]/Spam`. `name` is text, not modified UTF-7."""
    for attribute in special_uses:
        if role := SPECIAL_USES.get(attribute.lower()):
            return role
    return role_of_levels(name.split(delimiter) if delimiter else [name])


def role_of_file(name: str) -> Role:
    """The role of a mailbox by its name on disk, such as `Junk` or a Maildir's `.INBOX.Junk`."""
    return role_of(name.lstrip("."), ".")


def role_of_levels(levels: Sequence[str]) -> Role:
    """The role of a folder, given the names of its parents and then its own."""
    if not levels or levels[0].lower() == "inbox":
        return _role_below_top(levels[1:]) if levels[1:] else "inbox"
    if levels[0].lower() in _GMAIL_PARENTS:
        role = _role_below_top(levels[1:])
        return "view" if role == "filed" else role  # Starred and Important, in whatever language.
    return _role_below_top(levels)


def _role_below_top(levels: Sequence[str]) -> Role:
    named = [_ROLE_OF_NAME.get(folded(level)) for level in levels]
    # A folder that was deleted, or an old account that was archived, keeps its subfolders.
    for role in ("bin", "drafts", "sent"):
        if role in named:
            return role
    own_name = levels[-1].lower() if levels else ""
    if _SAYS_WANTED.search(own_name):
        return "filed"
    if named[:1] == ["junk"]:
        is_doubtful = named[-1] != "junk" and _SAYS_SUSPECT.search(own_name)
        return "aside" if is_doubtful else "junk"
    # Projects/Spam may be a discussion of spam, or an old Junk folder.
    if "junk" in named or any(_SAYS_SUSPECT.search(level.lower()) for level in levels):
        return "aside"
    return "view" if named == ["view"] else "filed"
