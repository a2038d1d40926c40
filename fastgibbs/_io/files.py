"""Users' files as bytes and text. Any may be compressed, and one that is read may be standard input."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import queue
import re
import sys
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np
import webencodings
from numpy.typing import NDArray

from fastgibbs._io.drafts import StrPath
from fastgibbs._io.storage import Scratch, Spool

Item = TypeVar("Item")

STANDARD_INPUT = "-"
BLOCK_BYTES = 2**21

PACKED_SUFFIXES = (".gz", ".xz", ".bz2")

# How each kind of compressed file begins, and what opens it. Text can begin with "BZh", so more is matched.
_UNPACKERS: dict[str, tuple[bytes, Callable[[BinaryIO], io.BufferedIOBase]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
    "bz2": (rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)", bz2.open),
}
# How the binary files begin that people give the name of a text file.
_BINARY = {
    b"PAR1": "a Parquet file, not text. Rename it to end in .parquet",
    b"PK\x03\x04": "a workbook or a zip archive, not text. Rename a workbook to end in .xlsx, or unpack it",
    b"\xd0\xcf\x11\xe0": "in an old format of Excel or Word, not text. Save it as CSV or plain text",
}
_CODE_FENCE = re.compile(r"```\w*\s*")


def name_of(path: StrPath) -> str:
    return "standard input" if path == STANDARD_INPUT else os.fspath(path)


def suffix_of(path: StrPath) -> str:
    """The file's suffix in lower case, after any suffix of compression is taken off."""
    return Path(unpacked_name(path)).suffix.lower()


def unpacked_name(path: StrPath) -> str:
    return Path(path).stem if Path(path).suffix.lower() in PACKED_SUFFIXES else Path(path).name


class TextFile:
    """A file or a pipe that can be read many times, in bounded memory. Iterating gives its bare lines.

    Unlike `splitlines`, it does not split at a form feed or a Unicode separator.
    """

    def __init__(
        self, path: StrPath, encoding: str = "utf-8", scratch: Scratch = None, content: bytes | None = None
    ) -> None:
        """`content` is what has been read from a pipe already."""
        self.path, self.name, self._encoding = path, name_of(path), encoding
        self._piped: NDArray[np.uint8] | None = None if content is None else np.frombuffer(content, np.uint8)
        if content is None and (path == STANDARD_INPUT or not Path(path).is_file()):
            spool = Spool(np.uint8, scratch)
            with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else Path(path).open("rb") as pipe:
                while block := pipe.read(BLOCK_BYTES):
                    spool.add(np.frombuffer(block, np.uint8))
            self._piped = spool.array()

    def __iter__(self) -> Iterator[str]:
        lines = chain.from_iterable(block.removesuffix("\n").split("\n") for block in self.blocks() if block)
        if (first := list(islice(lines, 1))) and _CODE_FENCE.fullmatch(first[0]):
            raise ValueError(
                f"{self.name} begins with Markdown's code fence, {first[0].strip()}, as text copied from a "
                "page does. Delete that line and the closing one."
            )
        return chain(first, lines)

    def blocks(self) -> Iterator[str]:
        """With line feeds for any line ends, and no byte order marks, which `cat` leaves anywhere."""
        for block in self.decoded_blocks():
            if "\r" in (text := block.replace("\ufeff", "")):
                # Python's csv module, used without care on Windows, writes two carriage returns.
                text = text.replace("\r\r\n", "\n")
                text = io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)
            yield text

    def decoded_blocks(self) -> Iterator[str]:
        """The text in blocks, of which each but the last ends with a line feed."""
        decoder, line, unfinished = self._decoder(), 1, list[str]()
        for data in chain(self.byte_blocks(), [b""]):
            try:
                text = decoder.decode(data, final=not data)
            except UnicodeError as error:
                line += getattr(error, "object", b"").count(b"\n", 0, getattr(error, "start", 0))
                if "BOM" in str(error):
                    problem = "has no byte order mark to tell the order of its bytes"
                    raise self._wrongly_encoded(problem, f"such as {self._encoding}-le") from None
                problem = f"is not {getattr(error, 'encoding', self._encoding)} text, at line {line}"
                example = "such as --encoding cp1252 for Excel's plain CSV"
                raise self._wrongly_encoded(problem, example) from None
            if (zero := text.find("\0")) >= 0:
                line += text.count("\n", 0, zero)
                problem = f"has a zero byte at line {line}, so it is binary, or text in a wide encoding"
                raise self._wrongly_encoded(problem, "such as utf-16-le or utf-32")
            line += text.count("\n")
            if end := text.rfind("\n") + 1:
                yield "".join([*unfinished, text[:end]])
                unfinished.clear()
            unfinished.append(text[end:])
        if any(unfinished):
            yield "".join(unfinished)

    def byte_blocks(self) -> Iterator[bytes]:
        with Path(self.path).open("rb") if self._piped is None else _Rereading(self._piped) as file:
            start = file.read(10)
            file.seek(0)
            for kind, (magic, unpack) in _UNPACKERS.items():
                if re.match(magic, start):
                    try:
                        yield from iter(partial(unpack(file).read, BLOCK_BYTES), b"")
                    except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
                        raise ValueError(f"{self.name} is a damaged {kind} file: {error}.") from None
                    return
            yield from iter(partial(file.read, BLOCK_BYTES), b"")

    def as_binary(self) -> Path | io.BytesIO:
        """The input as a binary file, for a library that reads it in its own way."""
        is_plain = self._piped is None and unpacked_name(self.path) == Path(self.path).name
        return Path(self.path) if is_plain else io.BytesIO(b"".join(self.byte_blocks()))

    def _decoder(self) -> codecs.IncrementalDecoder | webencodings.IncrementalDecoder:
        """A byte order mark overrules the encoding, unless that is UTF-32, whose mark begins like
        UTF-16's."""
        try:
            "a".encode(self._encoding)  # which, unlike the lookup, refuses codecs that are not of text
            codec = codecs.lookup(self._encoding)
        except (LookupError, UnicodeError):
            problem = f"There is no text encoding named {self._encoding!r}."
            raise ValueError(f"{problem} Try cp1252 or utf-16.") from None
        if codec.name.startswith("utf-32"):
            return codec.incrementaldecoder()
        return webencodings.IncrementalDecoder(webencodings.Encoding(codec.name, codec), "strict")

    def _wrongly_encoded(self, problem: str, example: str) -> ValueError:
        if kind := _BINARY.get(next(self.byte_blocks(), b"")[:4]):
            return ValueError(f"{self.name} is {kind}.")
        return WrongEncoding(f"{self.name} {problem}", example)


class WrongEncoding(ValueError):
    def __str__(self) -> str:
        problem, example = self.args
        return (
            f"{problem}. Save it as UTF-8, or name its encoding with --encoding (encoding= in Python), "
            f"{example}."
        )


class _Rereading(io.BytesIO):
    """A file over an array, which BytesIO itself would copy."""

    def __init__(self, data: NDArray[np.uint8]) -> None:
        self._data = data

    def read(self, size: int | None = -1) -> bytes:
        data = self._data[self.tell() :][: None if size == -1 else size]
        self.seek(self.tell() + len(data))
        return data.tobytes()


def arriving_lines(encoding: str) -> Iterator[TextFile]:
    """Standard input, in runs of all the whole lines that have come since the last. Input that is compressed,
    or not UTF-8, comes in one piece."""
    arrived, stream = queue.Queue[bytes | OSError](1024), sys.stdin.buffer

    def read() -> None:
        try:
            while data := raw.read(2**16):
                arrived.put(data)
            arrived.put(b"")
        except OSError as error:
            arrived.put(error)

    raw = getattr(stream, "raw", stream)  # which has no lock for the thread to hold when Python exits
    threading.Thread(target=read, daemon=True).start()
    pending, has_ended = bytearray(), False
    while not has_ended:
        for data in [arrived.get(), *(arrived.get() for _ in range(arrived.qsize()))]:
            if isinstance(data, OSError):
                raise data
            pending += data
            has_ended = not data
        starts = [magic for magic, _ in _UNPACKERS.values()] + [codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE]
        is_plain = encoding == "utf-8" and not any(re.match(start, pending) for start in starts)
        if end := len(pending) if has_ended else (pending.rfind(b"\n") + 1) * is_plain:
            yield TextFile(STANDARD_INPUT, encoding, content=bytes(pending[:end]))
            del pending[:end]


def read_text(path: StrPath, encoding: str) -> str:
    return "".join(TextFile(path, encoding).blocks())


def read_text_lines(path: StrPath, encoding: str) -> list[str]:
    return list(TextFile(path, encoding))


def batches(
    items: Iterable[Item], size_of: Callable[[Any], int] = len, size: float = 0
) -> Iterator[list[Item]]:
    """Runs of items with about that size in all: by default, BLOCK_BYTES."""
    batch, filled = [], 0
    for item in items:
        batch.append(item)
        if (filled := filled + size_of(item) + 8) >= (size or BLOCK_BYTES):
            yield batch
            batch, filled = [], 0
    if batch:
        yield batch


def paragraph_batches(lines: Iterable[Item], is_filled: Callable[[Item], object]) -> Iterator[list[Item]]:
    """Runs of lines that end only at a blank line, so that no paragraph is split."""
    runs = (list(run) for _, run in groupby(lines, lambda line: bool(is_filled(line))))
    return (list(chain.from_iterable(some)) for some in batches(runs, lambda run: 32 * len(run)))


def first_lines(lines: Iterable[str]) -> list[str]:
    """Enough of a file's first lines to tell how it is laid out."""
    return next(batches(lines, size=2**20), [])
