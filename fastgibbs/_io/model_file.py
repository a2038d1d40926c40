"""The one file format, for models, checkpoints and prepared corpora. docs/model-file.md specifies it."""

import hashlib
import json
import math
import mmap
import os
import struct
from collections.abc import Iterator, Mapping, Set, ValuesView
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgibbs._io import storage
from fastgibbs._io.drafts import StrPath, replacing
from fastgibbs._system.memory import machine_memory

MAGICS = {"model": b"\x89fastgibbs\r\n", "corpus": b"\x89fg-corpus\r\n"}
FORMAT_VERSION = 2
PREFIX = struct.Struct("<12sIQ")  # magic, format version, bytes of JSON
ALIGNMENT = 64
CHECKSUM_BYTES = hashlib.sha256().digest_size
DTYPES = {"|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f2", "<f4", "<f8"}

# What a file holds: numbers, strings, arrays, and lists and dicts of those. Its reader checks each part.
Tree = dict[str, Any]

_LOADERS = {"model": "load", "corpus": "load_corpus"}


def write(path: StrPath, tree: Any, kind: str = "model") -> None:
    arrays: list[NDArray[Any]] = []
    content = _encode(tree, arrays)
    header = json.dumps({"arrays": [[a.dtype.str, a.shape] for a in arrays], "content": content}).encode()
    with replacing(path) as draft, draft.open("wb") as file:
        checksum = hashlib.sha256()
        for piece in _pieces(MAGICS[kind], header, arrays):
            checksum.update(piece)
            file.write(piece)
        file.write(checksum.digest())


def kind_of(path: StrPath) -> str | None:
    """Whether the file is a "model" or a "corpus"; None if neither. It takes nothing from a pipe."""
    if not Path(path).is_file():
        return None
    with Path(path).open("rb") as file:
        return _kind_of(file.read(PREFIX.size))


def checksum_of(path: StrPath) -> bytes:
    """The checksum that a file ends with. It is not verified here."""
    with Path(path).open("rb") as file:
        file.seek(-CHECKSUM_BYTES, os.SEEK_END)
        return file.read()


def read(path: StrPath, kind: str = "model", scratch: storage.Scratch = None) -> Any:
    """The tree that was written, in today's format. Its arrays are views of one buffer, the size of the file.
    That is the file itself, mapped, for a corpus and for a model that would fill much of the memory."""
    if Path(path).is_dir():
        raise ValueError(f"it is a folder, and a {kind} is one file. A command writes a model by --save")
    with Path(path).open("rb") as file:
        prefix = file.read(PREFIX.size)
        if (found := _kind_of(prefix)) != kind:
            hint = f" but a {found}, which fastgibbs.{_LOADERS[found]} opens" if found else ""
            raise ValueError(f"it is not a fastgibbs {kind} file{hint}")
        file.seek(0)
        buffer: Any
        if kind == "corpus" or Path(path).stat().st_size > machine_memory() / 4:
            access = mmap.ACCESS_READ if kind == "corpus" else mmap.ACCESS_COPY
            buffer = storage.mapped(file, scratch or storage.usual_scratch(Path(path)), access)
        else:
            buffer = np.fromfile(file, np.uint8)
    data = np.frombuffer(buffer, np.uint8)
    body, checksum = data[:-CHECKSUM_BYTES], hashlib.sha256()
    for run in storage.runs(len(body)):
        checksum.update(body[run].data)
    if checksum.digest() != data[-CHECKSUM_BYTES:].tobytes():
        raise ValueError("its checksum does not match, so it was cut short or changed; use another copy")
    _, version, header_bytes = PREFIX.unpack(prefix)
    if version > FORMAT_VERSION:
        raise ValueError(f"it has format version {version}, from a newer release; upgrade fastgibbs")
    if version < 1:
        raise ValueError("it has format version 0, which no release writes")

    end = PREFIX.size + header_bytes
    header = json.loads(body[PREFIX.size : end].tobytes())
    arrays = []
    for dtype, shape in header["arrays"]:
        if dtype not in DTYPES or not all(isinstance(size, int) and size >= 0 for size in shape):
            raise ValueError(f"it lists an array of type {dtype!r} and shape {shape!r}")
        start = end + -end % ALIGNMENT
        end = start + math.prod(shape) * np.dtype(dtype).itemsize
        if end > len(body):
            break
        arrays.append(np.ndarray(shape, dtype, buffer, start))
    if end != len(body):
        raise ValueError("its arrays do not fill it")
    tree = _decode(header["content"], arrays)
    return _from_format_1(tree) if kind == "model" and version == 1 else tree


@contextmanager
def refusing_damage(path: StrPath, kind: str) -> Iterator[None]:
    """Turns any failure to read or check a file's content into a ValueError that names the file."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Cannot load {path}: {str(error).rstrip('.')}.") from error
    except (TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"Cannot load {path}: its content is not that of a {kind} ({error!r}).") from error


def _from_format_1(tree: dict[str, Any]) -> dict[str, Any]:
    """Such a model hid nothing, and kept no table that the user had set. A corpus is the same in both."""
    return tree | {"run": tree["run"] | {"hidden": {}}, "set_tables": {}}


def _kind_of(prefix: bytes) -> str | None:
    is_whole = len(prefix) == PREFIX.size
    return next((kind for kind, magic in MAGICS.items() if is_whole and prefix.startswith(magic)), None)


def _pieces(magic: bytes, header: bytes, arrays: list[NDArray[Any]]) -> Iterator[bytes | memoryview]:
    yield PREFIX.pack(magic, FORMAT_VERSION, len(header)) + header
    end = PREFIX.size + len(header)
    for array in arrays:
        padding = -end % ALIGNMENT
        yield bytes(padding)
        yield from (array.ravel()[run].data for run in storage.runs(array.size))
        end += padding + array.nbytes


def _encode(value: Any, arrays: list[NDArray[Any]]) -> Any:
    """JSON, in which an object has one key: the kind of value that JSON itself lacks."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float) or _is_word_list(value):
        return value
    if isinstance(value, list | ValuesView):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value), arrays)}
    if isinstance(value, Set):
        return {"set": _encode(sorted(value, key=repr), arrays)}
    if isinstance(value, Mapping):
        return {"dict": _encode([list(item) for item in value.items()], arrays)}
    array = np.asarray(value)
    dtype = array.dtype.newbyteorder("<")
    if dtype.str in DTYPES:
        arrays.append(array.astype(dtype, order="C", copy=False))
        return {"array": len(arrays) - 1}
    if array.ndim == 0:
        raise ValueError(f"A model file cannot hold {value!r}.")
    return _encode(array.tolist(), arrays)


def _is_word_list(value: Any) -> bool:
    """A vocabulary is JSON as it stands, and too long to visit word by word."""
    return type(value) is list and set(map(type, value)) == {str}


def _decode(value: Any, arrays: list[NDArray[Any]]) -> Any:
    if isinstance(value, list) and not _is_word_list(value):
        return [_decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        return arrays[content]
    return {"tuple": tuple, "set": set, "dict": dict}[kind](_decode(content, arrays))
