"""A versioned file of named arrays beside JSON: an uncompressed `.npz`, which runs no code when it is read."""

import json
import zipfile
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from mailmargin.support.errors import InputError
from mailmargin.support.files import StrPath, atomic_output

_HEADER = "header.json"


class ArrayFile(NamedTuple):
    version: int
    facts: dict[str, Any]
    arrays: Mapping[str, np.ndarray]


def save_arrays(path: StrPath, kind: str, contents: ArrayFile, *, private: bool = False) -> None:
    """Write atomically. `kind` names the format to a reader, as in "Mailmargin campaign model"."""
    header = {"format": kind, "version": contents.version, "facts": contents.facts}
    with atomic_output(path, private=private) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header))
        for name, array in contents.arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def load_arrays(path: StrPath, kind: str, newest_version: int) -> ArrayFile:
    """Read a file of this `kind`. It can take no more memory than its own size, and checksums catch damage."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                contents = _read(archive, kind, file.seek(0, 2))
        except Exception as error:  # Damaged bytes surface as a dozen kinds of error from zipfile, json and NumPy.
            raise InputError(f"{path} is not a {kind} file, or is damaged. Name another, or make it again.") from error
    if contents.version > newest_version:
        raise InputError(f"{path} has format version {contents.version}, from a newer Mailmargin. Upgrade to open it.")
    return contents


def _read(archive: zipfile.ZipFile, kind: str, file_size: int) -> ArrayFile:
    members = archive.infolist()
    if any(member.compress_type for member in members) or sum(member.file_size for member in members) > file_size:
        raise ValueError("larger than the file that holds it")
    header = json.loads(archive.read(_HEADER))
    if header["format"] != kind:
        raise ValueError("another format")
    arrays = {}
    for member in members:
        if member.filename != _HEADER:
            with archive.open(member) as stream:
                arrays[member.filename.removesuffix(".npy")] = np.lib.format.read_array(stream, allow_pickle=False)
                if stream.read(1):  # The checksum is tested only at the end of a member.
                    raise ValueError("bytes after the array")
    return ArrayFile(int(header["version"]), dict(header["facts"]), arrays)
