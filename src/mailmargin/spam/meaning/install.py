"""Fetching a sentence model, or taking it from a folder, and putting it in the filter's home ready to run.

Only weights and JSON are read, so no code from the hub is run. Nothing else in the filter uses the network.
"""

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple

from mailmargin.spam.meaning.choice import FINGERPRINT_DIGITS, Choice, models_folder
from mailmargin.spam.meaning.encoder import (
    CONTENTS_FILE,
    GRAPH_FILE,
    MAX_TOKENS,
    RECIPE,
    TOKENIZER_FILE,
    Network,
    contents_of,
    encoder_in,
    import_runtime,
)
from mailmargin.support import progress
from mailmargin.support.errors import InputError, MailmarginError, import_extra

_EXTRA_MODULES = ("tokenizers", "huggingface_hub", "onnx", "safetensors")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_CONFIG_FILE = "config.json"
_SAFETENSORS = "model.safetensors"
# Where publishers put a model's weights, fastest first. Safetensors are converted to an 8-bit graph.
_WEIGHTS = (
    "onnx/model_quantized.onnx",
    "model_quantized.onnx",
    _SAFETENSORS,
    "onnx/model_quint8_avx2.onnx",
    "onnx/model.onnx",
    "model.onnx",
)
_LFS_POINTER = b"version https://git-lfs."  # How each large file starts in a clone made without Git LFS.
_TRIAL_TEXT = "A sentence that the model must be able to read. " * MAX_TOKENS
_READABLE_BY_ALL = 0o755  # The model is public, and the daemon's account may not be the one that installs it.


class _Source(NamedTuple):
    name: str
    revision: str
    files: Collection[str]
    fetch: Callable[[str], Path]


def install(home: Path, model: str, revision: str = "") -> Choice:
    """`model` is a folder or a name on the hub, where `revision` is a commit, or empty for the latest."""
    check_extra()
    folder = Path(model).expanduser()
    source = _in_folder(folder) if folder.is_dir() and not revision else _on_hub(model, revision)
    try:
        weights = _choose_weights(source)
        files = [source.fetch(name) for name in (TOKENIZER_FILE, weights)]
        for file in files:
            _refuse_pointer(file)
        choice = Choice(source.name, source.revision, _fingerprint(files))
        if not is_sound(choice.folder(home)):
            _prepare(source, weights, choice.folder(home))
    except OSError as error:
        raise MailmarginError(f"Cannot install {source.name}: {error}") from error
    return choice


def check_extra() -> None:
    import_runtime()
    for module in _EXTRA_MODULES:
        import_extra(module, "meaning")


def is_sound(folder: Path) -> bool:
    try:
        return json.loads((folder / CONTENTS_FILE).read_bytes()) == contents_of(folder)
    except (OSError, ValueError):
        return False


def remove_models(home: Path, but: Choice | None = None) -> None:
    for folder in models_folder(home).glob("[0-9a-f]" * FINGERPRINT_DIGITS):
        if but is None or folder != but.folder(home):
            shutil.rmtree(folder, ignore_errors=True)


def _in_folder(folder: Path) -> _Source:
    files = [name for name in (TOKENIZER_FILE, _CONFIG_FILE, *_WEIGHTS) if (folder / name).is_file()]
    return _Source(str(folder.absolute()), "", files, folder.joinpath)


def _on_hub(name: str, revision: str) -> _Source:
    from huggingface_hub import HfApi, hf_hub_download

    if not _HUB_NAME.fullmatch(name):
        raise InputError(f"{name!r} is neither a folder nor a model's name, such as Xenova/all-MiniLM-L6-v2.")

    def refusal(error: Exception) -> MailmarginError:
        cause = " ".join(str(error).split("\n")[0].split()) or type(error).__name__
        return MailmarginError(
            f"Cannot fetch {name} from the Hugging Face hub ({cause}). Check the name and the network, or download "
            "the model elsewhere and give its folder with --model."
        )

    def fetch(file: str) -> Path:
        try:
            return Path(hf_hub_download(name, file, revision=commit))
        except Exception as error:  # The client passes on those of its HTTP library, which changes between releases.
            raise refusal(error) from error

    try:
        found = HfApi().model_info(name, revision=revision or None)
    except Exception as error:
        raise refusal(error) from error
    commit = found.sha or revision
    return _Source(name, commit, [file.rfilename for file in found.siblings or ()], fetch)


def _choose_weights(source: _Source) -> str:
    for name in _WEIGHTS:
        if TOKENIZER_FILE in source.files and name in source.files and (name != _SAFETENSORS or _is_bert(source)):
            return name
    raise InputError(
        f"{source.name} is not a sentence model that Mailmargin can run. It needs {TOKENIZER_FILE}, and either "
        f"onnx/model.onnx or a BERT encoder's {_SAFETENSORS} and {_CONFIG_FILE}."
    )


def _is_bert(source: _Source) -> bool:
    from mailmargin.spam.meaning import bert

    if _CONFIG_FILE not in source.files:
        return False
    config = _read_json(source, _CONFIG_FILE)
    return isinstance(config, dict) and bert.is_supported(config)


def _read_json(source: _Source, name: str) -> Any:
    try:
        return json.loads(source.fetch(name).read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"The {name} of {source.name} is not valid JSON: {error}") from error


def _refuse_pointer(path: Path) -> None:
    with path.open("rb") as file:
        if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise InputError(f"{path} only points to the real file. In that clone, run: git lfs pull")


def _fingerprint(files: list[Path]) -> str:
    digest = hashlib.sha256(str(RECIPE).encode())
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:FINGERPRINT_DIGITS]


def _prepare(source: _Source, weights: str, target: Path) -> None:
    """The folder appears only once the model in it has been seen to work."""
    target.parent.parent.mkdir(0o700, parents=True, exist_ok=True)
    target.parent.mkdir(exist_ok=True)
    target.parent.chmod(_READABLE_BY_ALL)
    with progress.task("Preparing the model"), tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        folder = Path(scratch, "model")
        folder.mkdir()
        _read_json(source, TOKENIZER_FILE)  # The tokenizer's own error would not name the file.
        shutil.copyfile(source.fetch(TOKENIZER_FILE), folder / TOKENIZER_FILE)
        try:
            _write_graph(source, weights, folder / GRAPH_FILE)
            Network(folder).vector(_TRIAL_TEXT)
        except (OSError, MailmarginError):
            raise
        except Exception as error:  # Four libraries read these files, each with errors of its own.
            cause = " ".join(str(error).split())
            raise InputError(f"{source.name} does not run as a sentence model: {cause:.300}") from error
        (folder / CONTENTS_FILE).write_text(json.dumps(contents_of(folder)))
        for path in (folder, *folder.iterdir()):
            path.chmod(_READABLE_BY_ALL if path.is_dir() else 0o644)
        shutil.rmtree(target, ignore_errors=True)
        folder.rename(target)
    encoder_in(target).recheck()


def _write_graph(source: _Source, weights: str, path: Path) -> None:
    if weights == _SAFETENSORS:
        from mailmargin.spam.meaning import bert

        bert.write_graph(source.fetch(weights), _read_json(source, _CONFIG_FILE), path)
    else:
        shutil.copyfile(source.fetch(weights), path)
