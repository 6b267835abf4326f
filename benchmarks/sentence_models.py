"""Real sentence models, from the Hugging Face hub, for tests and benchmarks."""

import importlib.util
from pathlib import Path

from benchmarks.data import Unavailable
from mailmargin.spam.meaning.choice import Choice
from mailmargin.spam.meaning.install import install
from mailmargin.support.errors import MailmarginError

SMALL_MODEL = "Xenova/all-MiniLM-L6-v2"  # English only, and 23 MB.


def installed(home: Path, name: str, revision: str = "") -> Choice:
    if not importlib.util.find_spec("tokenizers"):
        raise Unavailable("needs the extra 'meaning'")
    try:
        return install(home, name, revision)
    except MailmarginError as error:
        if not str(error).startswith("Cannot fetch"):
            raise
        raise Unavailable(f"needs {name} from the Hugging Face hub") from error
