"""Users' files as bytes and text. Any may be gzipped, and one that is read may be standard input."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path

from fastgibbs._drafts import StrPath, replacing

STANDARD_INPUT = "-"

_GZIP_MAGIC = b"\x1f\x8b"
_NAME_THE_ENCODING = "Save it as UTF-8, or name its encoding with --encoding (encoding= in Python)"


def name_of(path: StrPath) -> str:
    return "standard input" if path == STANDARD_INPUT else os.fspath(path)


def suffix_of(path: StrPath) -> str:
    """In lower case, and without .gz."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def read_bytes(path: StrPath) -> bytes:
    data = sys.stdin.buffer.read() if path == STANDARD_INPUT else Path(path).read_bytes()
    try:
        return gzip.decompress(data) if data.startswith(_GZIP_MAGIC) else data
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{name_of(path)} is a damaged gzip file: {error}.") from None


def decode(data: bytes, encoding: str, name: str) -> str:
    try:
        text = data.decode(encoding)
    except LookupError:
        raise ValueError(f"There is no text encoding named {encoding!r}. Try cp1252 or utf-16.") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise ValueError(f"{name} is not {encoding} text, at line {line}. {_NAME_THE_ENCODING}.") from None
    if (zero := text.find("\0")) >= 0:
        line = text.count("\n", 0, zero) + 1
        raise ValueError(f"{name} has a zero byte at line {line}, as UTF-16 has. {_NAME_THE_ENCODING}.")
    return text


def read_text(path: StrPath, encoding: str) -> str:
    """With line feeds for any line ends, and no byte order marks, which `cat` leaves in the middle too."""
    text = decode(read_bytes(path), encoding, name_of(path)).replace("\ufeff", "")
    # Python's csv module, used without care on Windows, writes two carriage returns.
    return io.IncrementalNewlineDecoder(None, translate=True).decode(text.replace("\r\r\n", "\n"), final=True)


def read_text_lines(path: StrPath, encoding: str) -> list[str]:
    """Unlike `splitlines`, it does not split at a form feed or a Unicode separator."""
    text = read_text(path, encoding)
    return text.removesuffix("\n").split("\n") if text else []


def write_file(path: StrPath, pieces: Iterable[bytes], zipped: bool = False) -> None:
    """It is gzipped too if its name ends in .gz. A failure leaves an earlier file as it was."""
    target = Path(path)
    is_stream = target.is_char_device() or target.is_fifo()
    with nullcontext(target) if is_stream else replacing(target) as draft, draft.open("wb") as file:
        if zipped or target.suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                packed.writelines(pieces)
        else:
            file.writelines(pieces)
