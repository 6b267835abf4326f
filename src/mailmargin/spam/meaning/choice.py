"""Which sentence model a filter uses. It is a fact of the main model, and holds for every user."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

MEANING = "meaning"  # The kind of fact. The names are stored.
MODEL_FACT = "model"
DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEFAULT_REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"  # The commit that docs/meaning.md measures.
FINGERPRINT_DIGITS = 16  # Hexadecimal.

_FINGERPRINT = re.compile(f"[0-9a-f]{{{FINGERPRINT_DIGITS}}}")


class Choice(NamedTuple):
    name: str  # On the hub, or the absolute path of a folder.
    revision: str  # The hub's commit. Empty for a folder.
    fingerprint: str  # Of the model's files. Only vectors with the same one are ever compared.

    def folder(self, home: Path) -> Path:
        return models_folder(home) / self.fingerprint

    def as_facts(self) -> dict[str, str]:
        return {MODEL_FACT: json.dumps(self._asdict())}


def models_folder(home: Path) -> Path:
    return home / "sentence-models"


def stored_choice(facts: Mapping[str, str]) -> Choice | None:
    """None if meaning is off. So is it if the fact is damaged, and it can then be turned on again."""
    if MODEL_FACT not in facts:
        return None
    try:
        choice = Choice(**json.loads(facts[MODEL_FACT]))
    except (ValueError, TypeError, RecursionError):
        return None
    is_text = all(isinstance(value, str) for value in choice)
    return choice if is_text and _FINGERPRINT.fullmatch(choice.fingerprint) else None
