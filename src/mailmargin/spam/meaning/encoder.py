"""An installed sentence model, which turns the start of a message into a vector of unit length."""

import functools
import hashlib
import importlib.util
import json
import logging
import math
import os
import re
import threading
import time
import zlib
from collections import OrderedDict
from pathlib import Path
from types import ModuleType

import numpy as np

from mailmargin.spam.reading.excerpt import END, TEXT
from mailmargin.support.errors import MailmarginError, import_extra

RECIPE = 1  # The version of an installed model. Raise it when the same files would give other vectors.
GRAPH_FILE = "model.onnx"
TOKENIZER_FILE = "tokenizer.json"
CONTENTS_FILE = "contents.json"  # The recipe, and the size and checksum of each of the other two.
_FILES = (GRAPH_FILE, TOKENIZER_FILE)

MAX_TOKENS = 128  # What the small sentence models were trained on. Time grows in step with it.
VECTOR_TYPE = np.dtype("<f2")  # As stored. A fresh vector is rounded to it too, so that the two give one margin.
_REMEMBERED = 15_000  # Vectors, of 2 KB at most, since mail is scored again when it is corrected or reviewed.
_RECHECK_SECONDS = 2  # How often a running process looks whether a model that it could not use has been mended.
_CHECKSUM_BYTES = 1 << 20  # Read at a time.
_SLOWER_FUSED = ["SkipLayerNormFusion"]  # On a CPU, the fused operator takes five times as long as its parts.
_PACKAGES = ("onnxruntime", "tokenizers")

# Few tokens are read, so none are spent on the path of a link or on a rule of dashes.
_LINK = re.compile(r"\b(?:https?|ftp) ?: ?/ ?/ ?(?:www ?\. ?)?([^/\s]*)\S*", re.IGNORECASE)
_RUN_OF_MARKS = re.compile(r"([\W_])(?<! )[\W_]{3,}")

MISSING = "the sentence model is missing"
DAMAGED = "the sentence model is damaged"
NO_PACKAGES = "the extra 'meaning' is not installed"


class ModelTrouble(MailmarginError):
    """The model cannot be used. The message is short enough for a verdict's reason."""


def import_runtime() -> ModuleType:
    """ONNX Runtime, with its reports to Microsoft turned off. Only the variable stops the one that it sends first."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    onnxruntime = import_extra("onnxruntime", "meaning")
    onnxruntime.disable_telemetry_events()
    return onnxruntime


class Network:
    """A tokenizer and an ONNX graph, loaded. Threads may share it, and it survives a fork since it starts none."""

    def __init__(self, folder: Path) -> None:
        onnxruntime = import_runtime()
        tokenizers = import_extra("tokenizers", "meaning")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # Errors are raised, and need not be printed too.
        # The graph comes first, so that the tokenizer can reuse the memory that reading it took.
        self._session = onnxruntime.InferenceSession(
            folder / GRAPH_FILE, options, ["CPUExecutionProvider"], disabled_optimizers=_SLOWER_FUSED
        )
        self._inputs = [wanted.name for wanted in self._session.get_inputs()]
        self._tokenizer = tokenizers.Tokenizer.from_file(folder / TOKENIZER_FILE).compile()
        self._truncation = tokenizers.Truncation(MAX_TOKENS)

    def vector(self, text: str) -> np.ndarray:
        """The mean of the tokens' states. Texts go singly, or 8-bit rounding would depend on the rest of a batch."""
        tokens = np.array([self._tokenizer.encode(text, truncation=self._truncation, padding=None).ids], np.int64)
        known = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
        states = self._session.run(None, {name: known[name] for name in self._inputs})[0]
        mean = states.reshape(-1, states.shape[-1]).mean(axis=0)
        if not 0 < (length := np.linalg.norm(mean)) < math.inf:
            raise ValueError("its output is not a finite vector")
        return (mean / length).astype(VECTOR_TYPE)


class Encoder:
    """It loads the model when a vector is first needed. Safe to share between threads."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._network: Network | None = None
        self._loading = threading.Lock()
        self._vectors: OrderedDict[bytes, bytes] = OrderedDict()  # By a hash of the text, oldest first.
        self._trouble = ""
        self._next_check = -math.inf  # On the monotonic clock.
        self._refused: list[tuple[int, int]] = []  # The inodes and times of files that did not load.

    def trouble(self) -> str:
        """Why it cannot be used, as far as can be told without loading it. Empty if there is no reason."""
        if self._network is not None:
            return ""
        if time.monotonic() >= self._next_check:
            self._note(self._look())
        return self._trouble

    def recheck(self) -> None:
        """Look at the files again now, since they have been installed or removed."""
        self._next_check = -math.inf

    def load(self) -> Network:
        with self._loading:
            if self._network is None:
                if trouble := self.trouble():
                    raise ModelTrouble(trouble)
                self._network = self._checked_network()
            return self._network

    def vector(self, excerpt: bytes) -> np.ndarray:
        if (vector := self.remembered(excerpt)) is not None:
            return vector
        network = self._network or self.load()
        try:
            vector = network.vector(text_of(excerpt))
        except Exception as error:  # Neither library has a class of its own for all that can go wrong.
            raise ModelTrouble("the sentence model failed on this message") from error
        self._vectors[_key(excerpt)] = vector.tobytes()
        if len(self._vectors) > _REMEMBERED:
            self._vectors.popitem(last=False)
        return vector

    def remembered(self, excerpt: bytes) -> np.ndarray | None:
        stored = self._vectors.get(_key(excerpt))
        return None if stored is None else np.frombuffer(stored, VECTOR_TYPE)

    def _look(self) -> str:
        if not all(map(importlib.util.find_spec, _PACKAGES)):
            return NO_PACKAGES
        try:
            if (stamps := self._stamps()) == self._refused:
                return self._trouble or DAMAGED
            is_sound = self._seems_sound()
        except (FileNotFoundError, NotADirectoryError):
            return MISSING
        except OSError:
            return "the sentence model cannot be read"
        except (ValueError, LookupError, TypeError):
            return DAMAGED
        self._refused = [] if is_sound else stamps
        return "" if is_sound else DAMAGED

    def _seems_sound(self) -> bool:
        """The checksums take a tenth of a second, so here they are only for files that were written since."""
        contents, installed = self._contents(), (self._folder / CONTENTS_FILE).stat().st_mtime_ns
        files = {name: (self._folder / name).stat() for name in _FILES}
        if any(found.st_mtime_ns > installed for found in files.values()):
            return contents == contents_of(self._folder)
        return contents["recipe"] == RECIPE and all(found.st_size == contents[name][0] for name, found in files.items())

    def _checked_network(self) -> Network:
        stamps = []
        try:
            stamps = self._stamps()
            if self._contents() != contents_of(self._folder):
                raise ValueError("a checksum differs")
            return Network(self._folder)
        except Exception as error:
            logging.getLogger("mailmargin").debug("The sentence model did not load: %r", error)
            self._refused = stamps
            self._note(NO_PACKAGES if isinstance(error.__cause__, ImportError) else DAMAGED)
            raise ModelTrouble(self._trouble) from error

    def _note(self, trouble: str) -> None:
        if trouble and trouble != self._trouble:
            logging.getLogger("mailmargin").warning("Meaning is not read: %s. Run: mailmargin spam meaning on", trouble)
        self._trouble = trouble
        self._next_check = time.monotonic() + _RECHECK_SECONDS

    def _contents(self) -> dict:
        return json.loads((self._folder / CONTENTS_FILE).read_bytes())

    def _stamps(self) -> list[tuple[int, int]]:
        return [(found.st_ino, found.st_ctime_ns) for found in ((self._folder / name).stat() for name in _FILES)]


@functools.lru_cache(maxsize=2)
def encoder_in(folder: Path) -> Encoder:
    """A process holds one copy of a model, however many filters and users it has."""
    return Encoder(folder)


def contents_of(folder: Path) -> dict:
    contents: dict = {"recipe": RECIPE}
    for name in _FILES:
        checksum = 0
        with (folder / name).open("rb") as file:
            while block := file.read(_CHECKSUM_BYTES):
                checksum = zlib.crc32(block, checksum)
            contents[name] = [file.tell(), checksum]
    return contents


def text_of(excerpt: bytes) -> str:
    """The subject and the text."""
    text = excerpt.split(END)[TEXT].decode(errors="ignore")
    return _RUN_OF_MARKS.sub(r"\1 ", _LINK.sub(r"\1", text))


def _key(excerpt: bytes) -> bytes:
    return hashlib.sha256(excerpt.split(END)[TEXT]).digest()
