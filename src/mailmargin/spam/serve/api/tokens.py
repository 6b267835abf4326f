"""The secret that HTTP clients must present. It is never an argument, which other users could read."""

import os
import secrets
from pathlib import Path

from mailmargin.spam.serve.logs import log
from mailmargin.spam.store import find_home
from mailmargin.support.errors import InputError
from mailmargin.support.files import atomic_output, decode_text

VARIABLE = "MAILMARGIN_TOKEN"
FILE_NAME = "http-token"


def find_token(file: str | None, home: str | None) -> str:
    """From the named file, else the environment, else a file in the home folder that the first start creates."""
    if file is None and (token := os.environ.get(VARIABLE)):
        return _checked(token, VARIABLE)
    path = Path(file) if file is not None else _own_token_file(find_home(home))
    log.info("The HTTP token is in %s", path)
    return _checked(decode_text(path.read_bytes(), path), str(path))


def _own_token_file(home: Path) -> Path:
    path = home / FILE_NAME
    if not path.exists():
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_output(path, private=True) as scratch:
            scratch.write_text(secrets.token_urlsafe(32) + "\n")
    return path


def _checked(text: str, source: str) -> str:
    token = text.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise InputError(f"{source} must hold one line of plain ASCII, the token. Make one with: openssl rand -hex 32")
    return token
