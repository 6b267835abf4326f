"""An account's settings, which are saved, and its password or token, which never is."""

import dataclasses
import json
import os
import re
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mailmargin.spam.sync.choices import Choices
from mailmargin.spam.sync.journal_file import make_private_folder, state_file
from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath, atomic_output

FORMAT = 2  # Format 1 lacks `skip`, and needs no conversion.
PASSWORD_VARIABLE = "MAILMARGIN_IMAP_PASSWORD"
TOKEN_VARIABLE = "MAILMARGIN_IMAP_TOKEN"
SECURITIES = ("tls", "starttls", "none")

_COMMAND_SECONDS = 120  # Time for a person to unlock a password manager.
_HOST = re.compile(r"[\w.-]{1,253}|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class Account:
    """None stands for the default: the usual port, the system's certificates, and the folders the server points to."""

    host: str
    login: str
    port: int | None = None
    security: str | None = None
    ca_file: str | None = None
    password_command: str | None = None
    token_command: str | None = None
    inbox: str | None = None
    junk: str | None = None
    sent: str | None = None
    skip: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if not _HOST.fullmatch(self.host):  # Not repeated in the message: it may be a URL with a password in it.
            raise InputError("--host takes the server's name alone, such as imap.example.org. The port goes in --port.")
        if not self.login or not self.login.isprintable():
            raise InputError("--login takes the name that you sign in with, often your address.")
        if self.security not in (None, *SECURITIES):
            raise InputError(f"--security is one of {', '.join(SECURITIES)}.")

    def __str__(self) -> str:
        return f"{self.login} at {self.host}"

    @property
    def protection(self) -> str:
        return self.security or ("starttls" if self.port == 143 else "tls")

    @property
    def choices(self) -> Choices:
        return Choices(self.inbox, self.junk, self.sent, self.skip or ())

    @property
    def identity(self) -> tuple[str, str]:
        return self.host.lower(), self.login.lower()


class CommandError(InputError):
    """The password or token command failed, as one that needs the network may for a while."""


class Secret(NamedTuple):
    value: str
    is_token: bool


class Credentials:
    """Supplies the secret for each connection. A command runs every time, since tokens expire; `ask` runs once."""

    def __init__(self, account: Account, ask: Callable[[], str] | None = None) -> None:
        self._account = account
        self._ask = ask
        self._typed: str | None = None

    def __call__(self) -> Secret:
        if command := self._account.token_command or self._account.password_command:
            return Secret(_output_of(command), is_token=bool(self._account.token_command))
        for variable in (TOKEN_VARIABLE, PASSWORD_VARIABLE):
            if value := os.environ.get(variable):
                return Secret(value.rstrip("\r\n"), is_token=variable == TOKEN_VARIABLE)
        if self._ask is None:
            raise InputError(
                f"There is no password for {self._account}. Set {PASSWORD_VARIABLE} or {TOKEN_VARIABLE}, "
                "or give `spam imap` --password-command or --token-command."
            )
        self._typed = self._typed or self._ask()
        return Secret(self._typed, is_token=False)


def saved_account(home: StrPath, user: str | None) -> Account | None:
    """The account that `spam imap` last signed in to."""
    path = _settings_path(home, user)
    if not path.exists():
        return None
    try:
        saved = json.loads(path.read_bytes())
        if saved["format"] <= FORMAT:
            return Account(**saved["account"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged. Delete it, and give `spam imap` --host and --login again.") from error
    raise InputError(f"{path} was written by a newer Mailmargin. Upgrade this one.")


def save_account(account: Account, home: StrPath, user: str | None) -> None:
    path = _settings_path(home, user)
    make_private_folder(path.parent)
    with atomic_output(path, private=True) as scratch:
        scratch.write_text(json.dumps({"format": FORMAT, "account": dataclasses.asdict(account)}, indent=2) + "\n")


def delete_account(home: StrPath, user: str) -> bool:
    """Erase a user's saved settings, and that account's journal. Returns whether there were any."""
    if (account := saved_account(home, user)) is None:
        return False
    journal_path(account, home, user).unlink(missing_ok=True)
    _settings_path(home, user).unlink()
    return True


def resolve_account(saved: Account | None, **options: Any) -> Account:
    """`options` laid over the saved account. Another host or login starts afresh, so no secret goes astray."""
    given = {name: value for name, value in options.items() if value is not None}
    if saved is not None:
        if given.keys() & {"password_command", "token_command"}:  # Either replaces both.
            saved = dataclasses.replace(saved, password_command=None, token_command=None)
        merged = dataclasses.replace(saved, **given)
        if merged.identity == saved.identity:
            return merged
    if not {"host", "login"} <= given.keys():
        raise InputError("Name the account: mailmargin spam imap --host imap.example.org --login you@example.org")
    return Account(**given)


def journal_path(account: Account, home: StrPath, user: str | None) -> Path:
    return state_file(Path(home, "imap"), user, ".sqlite", *account.identity)


def _settings_path(home: StrPath, user: str | None) -> Path:
    return state_file(Path(home, "imap"), user, ".json")


def _output_of(command: str) -> str:
    try:
        result = subprocess.run(command, shell=True, stdout=subprocess.PIPE, timeout=_COMMAND_SECONDS, check=False)
    except subprocess.TimeoutExpired as error:
        raise CommandError(f"The password or token command took over {_COMMAND_SECONDS} s. Check it.") from error
    lines = result.stdout.decode(errors="replace").splitlines()
    if result.returncode or not lines or not lines[0]:
        raise CommandError(f"The password or token command gave no secret (status {result.returncode}). Check it.")
    return lines[0]
