"""A file of tokenised text, as a sequence of tokens for each line."""

import codecs
import gzip
import os
import re
import sys
import zlib
from pathlib import Path

import numpy as np

from fastgibbs._model_file import StrPath
from fastgibbs._training.workers import Workers
from fastgibbs.data.sequences import Sequences
from fastgibbs.data.tokenizer import tokenize

STANDARD_INPUT = "-"

_GZIP_MAGIC = b"\x1f\x8b"
_NAME_THE_ENCODING = "Save it as UTF-8, or name its encoding with --encoding (encoding= in Python)"


def name_of(path: StrPath) -> str:
    return "standard input" if path == STANDARD_INPUT else os.fspath(path)


def read_lines(path: StrPath, encoding: str, workers: Workers) -> Sequences:
    """Only the ASCII space and tab split tokens, and only a line feed splits lines, as in other aligners:
    any wider rule would shift the positions that links refer to."""
    name = name_of(path)
    return tokenize(_without_marks(_as_utf8(_read_bytes(path), encoding, name)), name, workers)


def check_same_length(first: StrPath, n_first: int, second: StrPath, n_second: int) -> None:
    if n_first != n_second:
        raise ValueError(
            f"{name_of(first)} has {n_first:,} lines and {name_of(second)} has {n_second:,}. "
            "Both need one line for each sentence pair."
        )


def line_of(lines: Sequences, token: int) -> int:
    """Counted from 1."""
    return int(np.searchsorted(lines.offsets, token, side="right"))


def _read_bytes(path: StrPath) -> bytes:
    data = sys.stdin.buffer.read() if path == STANDARD_INPUT else Path(path).read_bytes()
    try:
        return gzip.decompress(data) if data.startswith(_GZIP_MAGIC) else data
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{name_of(path)} is a damaged gzip file: {error}.") from None


def _as_utf8(data: bytes, encoding: str, name: str) -> bytes:
    try:
        text = data.decode(encoding)
        data = data if encoding == "utf-8" else text.encode()
    except LookupError:
        raise ValueError(f"There is no text encoding named {encoding!r}. Try cp1252 or utf-16.") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise ValueError(f"{name} is not {encoding} text, at line {line}. {_NAME_THE_ENCODING}.") from None
    if (zero := data.find(b"\0")) >= 0:
        line = data.count(b"\n", 0, zero) + 1
        raise ValueError(f"{name} has a zero byte at line {line}, as UTF-16 has. {_NAME_THE_ENCODING}.")
    return data


def _without_marks(data: bytes) -> bytes:
    """Every line ends in a line feed alone. Files joined by `cat` have byte order marks in the middle."""
    data = data.removeprefix(codecs.BOM_UTF8)
    if not data.isascii():
        data = data.replace(b"\n" + codecs.BOM_UTF8, b"\n")
    if b"\n" not in data:  # classic Mac OS
        data = data.replace(b"\r", b"\n")
    if data and not data.endswith(b"\n"):
        data += b"\n"
    # `paste` leaves a carriage return in the middle of a line, and some Windows programs write two.
    return re.sub(rb"\r\r*", lambda run: b"" if data[run.end()] in b" \t\n" else run[0], data)
