"""The folders of one owner's Maildir, and the flags in its files' names."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from mailmargin.spam.folders import rules
from mailmargin.spam.folders.roles import Role, role_of_levels
from mailmargin.support.errors import InputError

KEYWORDS_FILE = "dovecot-keywords"

_MAILDIR_PARTS = ("cur", "new", "tmp")
_MOST_LEVELS = 20  # Of nested folders.
_PLACEHOLDER = re.compile(r"\{(user|domain)\}")
_KEYWORDS_BYTES = 1 << 16  # Far more than the 26 lines that Dovecot writes.
_STANDARD_LETTERS = {"S": rules.SEEN, "R": rules.ANSWERED, "F": rules.STARRED, "T": rules.DELETED, "D": rules.DRAFT}


class MaildirFolder(NamedTuple):
    name: str  # As its owner sees it, with / between levels.
    role: Role
    path: str  # It holds `cur` and `new`.


def maildir_folders(root: str, *, follow_links: bool = True) -> list[MaildirFolder]:
    """Every folder under `root`, whether laid out as `.Lists.Python` (Maildir++) or as `Lists/Python`."""
    found = _walk(root, (), follow_links, set())
    return [MaildirFolder("/".join(levels) or "INBOX", role_of_levels(levels), path) for levels, path in found]


def is_site_pattern(path: str) -> bool:
    return _PLACEHOLDER.search(path) is not None


def site_maildirs(pattern: str) -> list[tuple[str, str]]:
    """The user and the path of each match of `/home/{user}/Maildir`. With `{domain}`, the user is user@domain."""
    pieces = _PLACEHOLDER.split(os.path.abspath(os.path.expanduser(pattern)))
    literals, placeholders = pieces[::2], pieces[1::2]
    if sorted(placeholders) not in (["user"], ["domain", "user"]):
        raise InputError("A pattern holds {user} once, and may hold {domain} once: /var/vmail/{domain}/{user}/Maildir")
    shape = re.compile("([^/]+)".join(map(re.escape, literals)))
    found = []
    for path in sorted(glob.glob("*".join(map(glob.escape, literals)))):
        if (match := shape.fullmatch(path)) and os.path.isdir(path):
            parts = dict(zip(placeholders, match.groups(), strict=True))
            found.append(("@".join(parts[part] for part in ("user", "domain") if part in parts), path))
    if not found:
        raise InputError(f"No folder matches {pattern}. Check the pattern, and that this account may read the mail.")
    return found


def refuse_users_links(root: str, pattern: str) -> None:
    """Below the level that names the user, a link may be the user's own, and lead into another's mail."""
    path = root
    for _ in range(os.path.normpath(pattern).rpartition("}")[2].count(os.sep)):
        if os.path.islink(path):
            raise InputError(f"{path} is a symbolic link, which a pattern does not follow.")
        path = os.path.dirname(path)


def refuse_links_to_others(path: Path) -> None:
    """With no pattern to say whose a link is, its owner does. One user's link must not lead to another's mail."""
    for level in (path, *path.parents):
        if level.is_symlink():
            if level.lstat().st_uid not in (0, os.geteuid(), level.stat().st_uid):
                raise InputError(f"{level} is one user's symbolic link to another's files, so it is not followed.")
            # This loop checks the links above. Checking them again would double the work for each one.
            refuse_links_to_others(level.parent.resolve() / level.readlink())


def flag_letters(folder: str) -> dict[str, str]:
    """The flag that each letter of a file's name stands for. Dovecot's keywords differ from folder to folder."""
    letters = dict(_STANDARD_LETTERS)
    path = os.path.join(folder, KEYWORDS_FILE)
    if os.path.isfile(path):
        with open(path, encoding="utf-8", errors="replace") as file:
            lines = file.read(_KEYWORDS_BYTES).splitlines()
        letter_of_number = {str(number): chr(ord("a") + number) for number in range(26)}
        for line in lines:
            number, _, keyword = line.partition(" ")
            if number in letter_of_number:
                letters[letter_of_number[number]] = keyword.strip().lower()
    return letters


def flags_of(letters: str, flag_of_letter: Mapping[str, str]) -> frozenset[str]:
    return frozenset(filter(None, map(flag_of_letter.get, letters)))


def split_file_name(name: str) -> tuple[str, str]:
    """The part of a message file's name that never changes, and the letters of its flags."""
    stable, _, letters = name.rpartition("2,")
    # Systems that forbid a colon in names use one of the others.
    return (stable[:-1], letters) if stable.endswith((":", ";", "!")) else (name, "")


def _walk(
    path: str, levels: tuple[str, ...], follow_links: bool, visited: set[str]
) -> Iterator[tuple[tuple[str, ...], str]]:
    """A folder is given once, by its own name rather than by that of a link beside it."""
    real_path = os.path.realpath(path)
    if real_path in visited:
        return
    visited.add(real_path)
    try:
        with os.scandir(path) as entries:
            found = [
                (entry.is_symlink(), entry.name) for entry in entries if entry.is_dir(follow_symlinks=follow_links)
            ]
    except OSError:
        if not levels:
            raise
        if os.path.exists(path) and levels[-1] != "lost+found":
            yield levels, path  # Whoever reads it reports why it cannot be read.
        return
    children = [name for _, name in sorted(found)]
    if "cur" in children or "new" in children:
        yield levels, path
    if len(levels) >= _MOST_LEVELS:
        return
    for child in children:
        if child not in _MAILDIR_PARTS:
            yield from _walk(os.path.join(path, child), levels + _levels_of(child), follow_links, visited)


def _levels_of(directory: str) -> tuple[str, ...]:
    """Dovecot, Courier and OfflineIMAP join levels with dots, and the first two write them in modified UTF-7."""
    return tuple(_decoded(level) for level in directory.split(".") if level)


def _decoded(level: str) -> str:
    if "&" not in level or not level.isascii():
        return os.fsencode(level).decode(errors="replace")
    from imapclient import imap_utf7

    try:
        decoded = imap_utf7.decode(level.encode())
    except UnicodeError:
        return level
    return decoded if imap_utf7.encode(decoded) == level.encode() else level  # Or it was plain text, such as R&D.
