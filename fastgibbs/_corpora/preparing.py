"""Streams users' files and iterables into a prepared corpus."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from fastgibbs._checks import check_choice
from fastgibbs._io import files, model_file, storage
from fastgibbs._io.drafts import StrPath, replacing
from fastgibbs._io.files import TextFile, batches
from fastgibbs._reading.bitext import side_blocks
from fastgibbs._reading.count_files import read_count_file
from fastgibbs._reading.formats import COUNT_FORMATS, KINDS, format_by_name
from fastgibbs._reading.inputs import check_not_an_input, with_vocabulary
from fastgibbs._reading.notes import Notes
from fastgibbs._reading.sentence_files import SentenceBlock, sentence_blocks
from fastgibbs._reading.table import Layout
from fastgibbs._reading.text_files import Record, TextColumns, read_records
from fastgibbs._reading.word_columns import SentenceColumns
from fastgibbs._system.extras import import_extra
from fastgibbs._training.workers import Workers
from fastgibbs.data.bags import Bags
from fastgibbs.data.collecting import Rows, SequenceSpool, StringSpool
from fastgibbs.data.corpus_file import is_corpus_file, read_corpus, read_scratch, write_corpus
from fastgibbs.data.documents import distinct_tokens, frame_names, read_documents
from fastgibbs.data.pairs import read_sides
from fastgibbs.data.prepared import Content, PreparedCorpus
from fastgibbs.data.sequence_input import read_batch, read_sequences, settle_column
from fastgibbs.data.sequences import Sequences
from fastgibbs.text._documents import Document, is_text
from fastgibbs.text.tokenizer import Tokenizer

LAYOUT_OPTIONS = ("header", "sheet", "delimiter", "quoting")

Options = dict[str, Any]  # the keywords for a file's reader

PARTITIONS_AT_ONCE = 4  # of a Dask collection

# Parallel text is numbered in blocks of this many of a file's, as each block lists its words afresh.
BLOCKS_OF_PAIRS = 16


def load_corpus(path: StrPath, *, scratch: StrPath | None = None) -> PreparedCorpus:
    """Maps a corpus that `prepare` wrote. A damaged file raises ValueError.

    Training on it keeps its large arrays in the folder `scratch`: by default the corpus's own, or the
    system's temporary folder if that cannot be written.
    """
    corpus = read_corpus(path, read_scratch(scratch))
    if (tree := corpus._content.tokenizer) is not None:
        with model_file.refusing_damage(path, "corpus"):
            Tokenizer._from_tree(tree)
    return corpus


def prepare(
    source: object,
    path: StrPath,
    *,
    kind: str = "documents",
    tokenizer: Tokenizer | None = None,
    scratch: StrPath | None = None,
    n_jobs: int | None = None,
    **reading: Any,
) -> PreparedCorpus:
    """Streams `source` into a file at `path`, in bounded memory, and returns `load_corpus(path)`.

    `source` is the name of a file or folder; or an iterable, a matrix or a Dask collection of what `fit`
    takes, or of raw texts. `kind` says what for: "documents" for topic models, "sentences" for sequence
    models, or "pairs" for aligners. Raw documents go through `tokenizer`, by default `Tokenizer()`, which is
    fitted to them unless it is already fitted. Raw sentences are split at white space.

    `reading` goes to the file's reader: `read_texts`, `read_counts`, `read_sentences` or `read_bitext`. For a
    table it may also list `other_columns` to keep, or name a `tokens_column` of ready tokens.

    `n_jobs` threads never change the corpus. A `tokenizer` that you give goes by its own `n_jobs`.
    """
    return prepare_with_notes(source, path, kind, tokenizer, scratch, reading, Notes(), n_jobs)


def prepare_with_notes(
    source: Any, path: StrPath, kind: str, tokenizer: Tokenizer | None, scratch: StrPath | None,
    reading: Options, notes: Notes, n_jobs: int | None,
) -> PreparedCorpus:  # fmt: skip
    """The body of `prepare`. It records in `notes` how the file was read."""
    check_choice("kind", kind, KINDS)
    n_threads = Workers(n_jobs).n_threads
    if not isinstance(tokenizer, Tokenizer | None):
        raise ValueError(f"tokenizer must be a fastgibbs.Tokenizer; got {tokenizer!r:.80}.")
    folder = read_scratch(scratch) or storage.usual_scratch(Path(path))
    is_file = isinstance(source, str | os.PathLike)
    if is_file and is_corpus_file(source):
        raise ValueError(f"{source} is already a prepared corpus. fastgibbs.load_corpus opens it.")
    _check_inputs_stay(source, path, reading)
    with replacing(path) as draft:  # from the start, so that a path that cannot be written fails at once
        if is_file:
            content = _read_file(source, kind, tokenizer, folder, reading, notes, n_threads)
        else:
            _refuse_options(reading, (), "items that are not in a file")
            content = collect(source, kind, folder, tokenizer or Tokenizer(n_jobs=n_threads))
        if tokenizer and not content.tokenizer:
            raise ValueError("A tokenizer is for documents that are raw text, and these are not.")
        write_corpus(draft, content)
    del content  # and with it the scratch files
    return load_corpus(path, scratch=scratch)


def _check_inputs_stay(source: object, path: StrPath, reading: Options) -> None:
    source = source._path if isinstance(source, PreparedCorpus) else source
    inputs = [*with_vocabulary(source, reading.get("vocabulary")), reading.get("target_path")]
    # A corpus may be kept with its documents and made again, but whatever else is there is the user's.
    holds_other_data = Path(path).is_file() and Path(path).stat().st_size > 0 and not is_corpus_file(path)
    check_not_an_input("The corpus", path, inputs, every_file=holds_other_data)


def collect(items: object, kind: str, scratch: Path, tokenizer: Tokenizer | None) -> Content:
    """Streams the items into a prepared corpus's content. Raw texts need a tokenizer."""
    parts = _batches_of(items)
    first: Any = next(parts, [])
    parts = chain([first], parts)
    is_raw = isinstance(first, list) and bool(first) and is_text(first[0])
    if kind == "documents" and is_raw and tokenizer:
        return _tokenized(chain.from_iterable(parts), tokenizer, scratch, Notes())
    if kind == "documents":
        return _collect_documents(parts, scratch)
    spools = [SequenceSpool(scratch) for _ in range(1 + (kind == "pairs"))]
    for part, naming in _numbered(parts):
        with naming:
            sides = read_sides(part) if kind == "pairs" else [read_batch(part)]
            for spool, side in zip(spools, sides, strict=True):
                spool.add(side)
    gathered = [spool.sequences() for spool in spools]
    return Content(gathered if kind == "pairs" else [settle_column(gathered[0])])


def _collect_documents(parts: Iterator[Any], scratch: Path) -> Content:
    tokens, rows, widths, forms = SequenceSpool(scratch), Rows(scratch), {0}, set[type]()
    for part, naming in _numbered(parts):
        with naming:
            documents, words = read_documents(part, fractions=True), frame_names(part)
            if isinstance(documents, list):
                distinct_tokens(documents)  # which checks them
                tokens.add(sequences := read_sequences(documents))
                # Empty documents could be of either form.
                forms |= {list} if len(sequences.ids) else set()
                rows.add(sparse.csr_array(np.zeros((len(documents), 1), np.int32)))
            else:
                rows.add(documents)
                forms.add(type(documents))
                widths.add(documents.shape[1])
            if len(forms) > 1 or (len(widths) > 2 and Bags not in forms):
                raise ValueError("X must be all lists of tokens, or all counts with the same columns.")
    if forms <= {list}:
        return Content([tokens.sequences()])
    return Content((), rows.matrix(max(widths)), words, has_open_width=Bags in forms)


def _tokenized(texts: Iterable[Document], tokenizer: Tokenizer, scratch: Path, notes: Notes) -> Content:
    sequences, notes.coverage = tokenizer._sequences(texts, scratch)
    return Content([sequences], tokenizer=tokenizer._to_tree())


def _batches_of(items: Any) -> Iterator[Any]:
    """Lists of items, or runs of a matrix's rows."""
    if hasattr(items, "to_delayed"):
        compute = import_extra("dask", "dask", "Reading a Dask collection").compute
        if hasattr(items, "chunks"):  # an array, whose rows must be whole
            partitions = list(items.rechunk(dict.fromkeys(range(1, items.ndim), -1)).to_delayed().ravel())
        else:
            partitions = items.to_delayed()
        for first in range(0, len(partitions), PARTITIONS_AT_ONCE):
            for partition in compute(*partitions[first : first + PARTITIONS_AT_ONCE]):
                yield from _batches_of(partition)
    elif sparse.issparse(items):
        yield read_documents(items, fractions=True)
    elif hasattr(items, "columns") or (getattr(items, "ndim", 0) == 2 and items.dtype.kind in "biuf"):
        step = max(storage.RUN_TOKENS // max(items.shape[1], 1), 1)
        rows = getattr(items, "iloc", items)
        yield from (rows[first : first + step] for first in range(0, len(items), step))
    elif isinstance(items, bytes | Mapping) or not isinstance(items, Iterable):
        raise ValueError(
            f"A corpus comes from a file, an iterable or a matrix; got a {type(items).__name__}."
        )
    else:
        yield from batches(items, _size_of)


def _size_of(item: Any) -> int:
    """Roughly how many bytes the item takes as text."""
    if isinstance(item, str) or not isinstance(item, Sized) or not getattr(item, "ndim", 1):
        return len(item) if isinstance(item, str) else 0
    is_pair = isinstance(item, Sequence) and len(item) == 2
    return sum(map(_size_of, item)) if is_pair else 4 * len(item)  # type: ignore[call-overload]


def _numbered(parts: Iterator[Any]) -> Iterator[tuple[Any, AbstractContextManager[None]]]:
    """Each part, and a block in which an error says where that part starts."""

    @contextmanager
    def naming(n_before: int) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            if not n_before:
                raise
            raise ValueError(f"Counting item {n_before:,} as 0: {error}") from None

    n_before = 0
    for part in parts:
        yield part, naming(n_before)
        n_before += len(part) if isinstance(part, list) else part.shape[0]


def _read_file(
    path: StrPath, kind: str, tokenizer: Tokenizer | None, scratch: Path, reading: Options, notes: Notes,
    n_jobs: int,
) -> Content:  # fmt: skip
    given = {name: value for name, value in reading.items() if value is not None}
    encoding, format = given.pop("encoding", "utf-8"), given.get("format", "auto")
    layout = Layout(**{name: given[name] for name in LAYOUT_OPTIONS if name in given})
    named = {name.removesuffix("_column"): str(given[name]) for name in given if name.endswith("_column")}
    if kind == "pairs":
        _refuse_options(given, ["target_path"], "pairs")
        notes.add("two files" if "target_path" in given else "||| lines")
        return _read_pairs(path, given.get("target_path"), encoding, scratch, n_jobs)
    if kind == "sentences":
        columns = ["text_column", "tag_column", "sentence_column"]
        _refuse_options(given, ["format", *columns, *LAYOUT_OPTIONS], kind)
        file = TextFile(path, encoding, scratch)
        blocks = sentence_blocks(
            file, format, SentenceColumns(**dict[str, Any](named), layout=layout), notes, n_jobs
        )
        return _read_sentences(blocks, scratch)
    if (guessed := format_by_name(path) if format == "auto" else format) in COUNT_FORMATS:
        _refuse_options(given, ["format", "vocabulary"], "counts")
        vocabulary = given.get("vocabulary")
        counts, words = read_count_file(path, format, vocabulary, encoding, notes, scratch, n_jobs)
        return Content((), counts, words, has_open_width=guessed == "lda-c" and words is None)
    main = "tokens" if "tokens" in named else "text"
    known = ["format", f"{main}_column", "id_column", "other_columns", *LAYOUT_OPTIONS]
    _refuse_options(given, known, "texts" if main == "text" else main)
    others = given.get("other_columns", ())
    others = others if isinstance(others, Collection) and not isinstance(others, str) else [others]
    wanted = TextColumns(named.get(main), named.get("id"), tuple(map(str, others)), main == "tokens", layout)
    records = read_records(path, format, wanted, encoding, notes, scratch)
    tokenizer = tokenizer or Tokenizer(lowercase=not wanted.are_tokens, n_jobs=n_jobs)
    return _read_texts(records, wanted, tokenizer, scratch, notes)


def _read_texts(
    records: Iterator[Record], wanted: TextColumns, tokenizer: Tokenizer, scratch: Path, notes: Notes
) -> Content:
    others = wanted.others
    ids, columns = StringSpool(scratch), {name: StringSpool(scratch) for name in others}

    def texts() -> Iterator[Document]:
        for batch in batches(records, lambda record: len(record.text)):
            ids.add([record.id for record in batch if record.id is not None])
            for name, cells in columns.items():
                cells.add([record.others[others.index(name)] for record in batch])
            yield from (record.text for record in batch)

    content = _tokenized(texts(), tokenizer, scratch, notes)
    named, kept = ids.strings(), {name: cells.strings() for name, cells in columns.items()}
    return replace(content, ids=named if len(named.offsets) > 1 else None, other_columns=kept)


def _read_sentences(blocks: Iterable[SentenceBlock], scratch: Path) -> Content:
    tokens, tags = SequenceSpool(scratch), SequenceSpool(scratch)
    for block in blocks:
        if isinstance(block.content, Sequences):
            tokens.add(block.content)
        else:
            tokens.add(read_sequences(block.sentences.tokens))
            tags.add(read_sequences([[tag or "" for tag in some] for some in block.sentences.tags]))
    return Content([tokens.sequences()], tags=tagged if any((tagged := tags.sequences()).symbols) else None)


def _read_pairs(
    path: StrPath, target_path: StrPath | None, encoding: str, scratch: Path, n_jobs: int
) -> Content:
    file, spools = TextFile(path, encoding, scratch), [SequenceSpool(scratch), SequenceSpool(scratch)]
    target_file = None if target_path is None else TextFile(target_path, encoding, scratch)
    with Workers(n_jobs) as workers:
        for side, sentences in side_blocks(file, target_file, workers, BLOCKS_OF_PAIRS * files.BLOCK_BYTES):
            spools[side].add(sentences)
    return Content([spool.sequences() for spool in spools])


def _refuse_options(given: Iterable[str], known: Iterable[str], what: str) -> None:
    if unknown := sorted(set(given).difference(known)):
        raise ValueError(f"The option {unknown[0]} does not apply to {what}. Check the kind and the format.")
