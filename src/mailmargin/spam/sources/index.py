"""A labelled corpus in TREC's form: one line a message, such as `spam data/000001`, in delivery order."""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple

from mailmargin.spam.sources.refs import MessageRef
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath, decode_text

MAX_INDEX_BYTES = 256 << 20  # About ten million lines. A larger file is mail, named by mistake.

_ENTRY = re.compile(r'"?(spam|ham)"?[\s,;]++"?([^"\0]+)"?', re.IGNORECASE)
_NO_ENTRY = re.compile(r'[\s,;]*+|#.*|"?(?:label|class)\b.*', re.IGNORECASE)  # Empty rows, comments, column names.


class Labelled(NamedTuple):
    label: Literal["spam", "ham"]
    ref: MessageRef


def read_index(path: StrPath) -> list[Labelled]:
    """The messages that an index lists. Their paths are taken from the index's own folder."""
    index = Path(path, "index") if Path(path, "index").is_file() else Path(path)
    if not index.is_file() or index.stat().st_size > MAX_INDEX_BYTES:
        raise InputError(f"{path} is not an index. Name a text file with a line a message, such as 'spam data/000001'.")
    folder = str(index.parent)
    entries = []
    for number, line in enumerate(map(str.strip, decode_text(index.read_bytes(), index).splitlines()), 1):
        if _NO_ENTRY.fullmatch(line):
            continue
        if (entry := _ENTRY.fullmatch(line)) is None:
            raise InputError(f"Line {number} of {index} is {line[:60]!r}. Write 'spam' or 'ham', a space and a path.")
        ref = MessageRef(os.path.join(folder, entry[2].replace("\\", "/")))
        entries.append(Labelled("spam" if entry[1].lower() == "spam" else "ham", ref))
    if not entries:
        raise InputError(f"{index} lists no messages. Give it a line a message, such as 'spam data/000001'.")
    if not any(os.path.isfile(entry.ref.path) for entry in entries):
        raise InputError(f"None of the files in {index} exists, such as {entries[0].ref.path}. Check its paths.")
    return entries
