"""The one file format for models and checkpoints. docs/model-file.md specifies it."""

import hashlib
import json
import math
import struct
from collections.abc import Iterator, Mapping, Set, ValuesView
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgibbs._drafts import StrPath, replacing

MAGIC = b"\x89fastgibbs\r\n"
FORMAT_VERSION = 1
PREFIX = struct.Struct("<12sIQ")  # magic, format version, bytes of JSON
ALIGNMENT = 64
CHECKSUM_BYTES = hashlib.sha256().digest_size
DTYPES = {"|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f2", "<f4", "<f8"}


def write(path: StrPath, tree: Any) -> None:
    arrays: list[NDArray[Any]] = []
    content = _encode(tree, arrays)
    header = json.dumps({"arrays": [[a.dtype.str, a.shape] for a in arrays], "content": content}).encode()
    with replacing(path) as draft, draft.open("wb") as file:
        checksum = hashlib.sha256()
        for piece in _pieces(header, arrays):
            checksum.update(piece)
            file.write(piece)
        file.write(checksum.digest())


def read(path: StrPath) -> Any:
    """The tree that was written. Its arrays are views of one buffer, the size of the file."""
    with Path(path).open("rb") as file:
        prefix = file.read(PREFIX.size)
        if len(prefix) < PREFIX.size or not prefix.startswith(MAGIC):
            raise ValueError("it is not a fastgibbs model file")
        file.seek(0)
        data = np.fromfile(file, np.uint8)
    body = data[:-CHECKSUM_BYTES]
    if hashlib.sha256(body.data).digest() != data[-CHECKSUM_BYTES:].tobytes():
        raise ValueError("its checksum does not match, so it was cut short or changed; use another copy")
    _, version, header_bytes = PREFIX.unpack(prefix)
    if version != FORMAT_VERSION:
        raise ValueError(f"it has format version {version}, from a newer release; upgrade fastgibbs")

    end = PREFIX.size + header_bytes
    header = json.loads(body[PREFIX.size : end].tobytes())
    arrays = []
    for dtype, shape in header["arrays"]:
        if dtype not in DTYPES or not all(isinstance(size, int) and size >= 0 for size in shape):
            raise ValueError(f"it lists an array of type {dtype!r} and shape {shape!r}")
        start = end + -end % ALIGNMENT
        end = start + math.prod(shape) * np.dtype(dtype).itemsize
        arrays.append(body[start:end].view(dtype).reshape(shape))
    if end != len(body):
        raise ValueError("its arrays do not fill it")
    return _decode(header["content"], arrays)


def _pieces(header: bytes, arrays: list[NDArray[Any]]) -> Iterator[bytes | memoryview]:
    yield PREFIX.pack(MAGIC, FORMAT_VERSION, len(header)) + header
    end = PREFIX.size + len(header)
    for array in arrays:
        padding = -end % ALIGNMENT
        yield bytes(padding)
        yield array.ravel().data
        end += padding + array.nbytes


def _encode(value: Any, arrays: list[NDArray[Any]]) -> Any:
    """JSON, in which an object has one key: the kind of value that JSON itself lacks."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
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
        arrays.append(array.astype(dtype, copy=False))
        return {"array": len(arrays) - 1}
    if array.ndim == 0:
        raise ValueError(f"A model file cannot hold {value!r}.")
    return _encode(array.tolist(), arrays)


def _decode(value: Any, arrays: list[NDArray[Any]]) -> Any:
    if isinstance(value, list):
        return [_decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        return arrays[content]
    return {"tuple": tuple, "set": set, "dict": dict}[kind](_decode(content, arrays))
