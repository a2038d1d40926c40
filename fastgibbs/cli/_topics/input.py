"""From the input of `fastgibbs topics` to what its model takes."""

import argparse
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fastgibbs._checks import warn
from fastgibbs._io.files import name_of
from fastgibbs._io.model_file import refusing_damage
from fastgibbs._reading.cells import place_of
from fastgibbs._reading.count_files import read_count_file
from fastgibbs._reading.formats import COUNT_FORMATS, TABLES, format_by_name
from fastgibbs._reading.notes import Notes
from fastgibbs._reading.text_files import TextColumns, ids_of, read_records
from fastgibbs._training.run import Array
from fastgibbs.cli import _table_flags
from fastgibbs.cli._options import refuse_flags, threads
from fastgibbs.cli._output import has_terminal, say, say_unknown
from fastgibbs.cli._prepared import prepared_input
from fastgibbs.cli._text_flags import (
    TABLE_FLAGS,
    WORD_FLAGS,
    describe_language,
    new_tokenizer,
    saved_tokenizer,
    say_changes,
)
from fastgibbs.cli._topics.cells import Cells
from fastgibbs.cli._topics.covariates import covariate_headings
from fastgibbs.cli._topics.side_columns import named_columns
from fastgibbs.data.bags import Bags
from fastgibbs.data.coverage import Coverage
from fastgibbs.data.documents import in_columns
from fastgibbs.data.prepared import PreparedCorpus
from fastgibbs.text.tokenizer import Tokenizer

READING_FLAGS = (*TABLE_FLAGS, *WORD_FLAGS, "vocabulary", "format")


@dataclass
class Documents:
    ids: list[str]
    X: Any  # lists of tokens, counts, or a prepared corpus
    texts: list[str] | None = None
    words: list[str] | None = None  # the columns of the counts
    tokenizer: Tokenizer | None = None
    cells: Cells = field(default_factory=dict)  # of the side data
    lengths: Array = field(default_factory=lambda: np.empty(0))  # each one's tokens


def read_input(args: argparse.Namespace, model: Any) -> Documents:
    """Reads the documents. With a saved `model`, they are cut into words as its training texts were."""
    if (corpus := prepared_input(args, args.input, ("tokens", "counts"), READING_FLAGS)) is not None:
        documents, lengths = _read_prepared(args, corpus, model), corpus._sizes()
    else:
        X = (documents := _read_file(args, model)).X
        lengths = np.array([*map(len, X)]) if isinstance(X, list) else X.sum(axis=1)
    if not lengths.any():
        if not model:
            raise ValueError(_no_words(name_of(args.input), documents))
        warn(
            f"{name_of(args.input)} has no word that the model knows, so every document gets the same shares."
        )
    elif n_empty := np.count_nonzero(lengths == 0):
        fate = "They keep their rows, with no main topic."
        if args.model == "embedded" or "embeddings" in getattr(model, "_side_names", ()):
            fate = "Those that have an embedding go by that alone."
        say(args, f"{n_empty:,} of the documents have no word to go by. {fate}")
    return replace(documents, lengths=lengths)


def _other_columns(args: argparse.Namespace) -> dict[str, str]:
    """The headings of the columns besides the texts and the ids, by their keys among the cells."""
    return named_columns(args) | covariate_headings(args)


def _read_prepared(args: argparse.Namespace, corpus: PreparedCorpus, model: Any) -> Documents:
    side, tree = _other_columns(args), corpus._content.tokenizer
    kept = corpus.other_columns if side else {}
    if side and not kept:
        raise ValueError(
            f"{args.input} has no other columns. Prepare it with --other-columns {' '.join(side.values())}."
        )
    cells = {kind: [*kept.values()][place_of(name, list(kept), args.input)] for kind, name in side.items()}
    with refusing_damage(args.input, "corpus"):
        tokenizer = None if tree is None else Tokenizer._from_tree(tree)
    language = f" {describe_language(args, tokenizer)}" if tokenizer else ""
    say(args, f"Read {len(corpus):,} documents (prepared){language}: {corpus.n_tokens:,} tokens.")
    if model and corpus.words and (known := model._word_names()):
        _say_unknown_counts(args, corpus.words, corpus._word_counts(), known)
    return Documents(corpus.ids, corpus, tokenizer=tokenizer, cells=cells)


def _read_file(args: argparse.Namespace, model: Any) -> Documents:
    side = _other_columns(args)
    format = args.format or format_by_name(args.input) or "auto"
    if side and format not in (*TABLES, "auto"):
        raise ValueError(
            f"The {' and '.join(side.values())} must come from a table's columns, and {name_of(args.input)} "
            f"is read as {format!r}. Put them with the texts in a CSV, XLSX or JSON Lines file."
        )
    return (_read_counts if format in COUNT_FORMATS else _read_texts)(args, format, model)


def _read_texts(args: argparse.Namespace, format: str, model: Any) -> Documents:
    refuse_flags(args, ["vocabulary"], f"is for counts, and {name_of(args.input)} is read as text")
    tokenizer = saved_tokenizer(args, model) if model else new_tokenizer(args)
    tokenizer.set_params(n_jobs=threads(args), verbose=has_terminal(args))
    side, notes, are_tokens = _other_columns(args), Notes(), args.tokens_column is not None
    main = args.tokens_column if are_tokens else args.text_column
    columns = TextColumns(main, args.id_column, tuple(side.values()), are_tokens, _table_flags.layout(args))
    if not (records := list(read_records(args.input, format, columns, args.encoding, notes))):
        raise ValueError(f"{name_of(args.input)} has no documents.")
    texts = [record.text for record in records]
    if args.update:
        n_known = len(tokenizer.vocabulary_)
        say(
            args,
            f"The texts add {len(tokenizer.partial_fit(texts).vocabulary_) - n_known:,} words to the "
            "model's.",
        )
    sequences, coverage = tokenizer._sequences(texts, None)
    tokens = sequences.to_lists()
    words = f"{len(tokenizer.vocabulary_):,} words"
    kept = f"{sum(map(len, tokens)):,} tokens of " + (f"the model's {words}" if model else words)
    language = describe_language(args, tokenizer)
    say(args, f"Read {len(texts):,} documents ({notes}) {language}, and kept {kept}.")
    if coverage:
        say_unknown(args, coverage)
    elif any(tokens):
        say_changes(args, tokenizer)
    cells = {kind: [record.others[place] for record in records] for place, kind in enumerate(side)}
    shown = None if are_tokens else list(map(str, texts))
    return Documents(ids_of(records), tokens, shown, tokenizer=tokenizer, cells=cells)


def _no_words(source: str, documents: Documents) -> str:
    if not documents.tokenizer or not documents.tokenizer.dropped_:
        return f"{source} has no words in any document. Check --text-column and --format."
    reasons = "; ".join(group.reason for group in documents.tokenizer.dropped_)
    return f"No word of {source} is left without its {reasons}. Try --min-df 1 --max-df 1 --stop-words none."


def _read_counts(args: argparse.Namespace, format: str, model: Any) -> Documents:
    refuse_flags(args, TABLE_FLAGS + WORD_FLAGS, f"is for text, and {name_of(args.input)} holds counts")
    notes, n_jobs = Notes(), threads(args)
    matrix, words = read_count_file(args.input, format, args.vocabulary, args.encoding, notes, None, n_jobs)
    say(args, f"Read {matrix.shape[0]:,} documents ({notes}) and {matrix.shape[1]:,} words.")
    if model:
        if args.update:
            say(args, "Counts add no words to a model, as texts do.")
        if words and (known := model._word_names()):
            _say_unknown_counts(args, words, matrix.sum(axis=0), known)
        matrix = _in_columns_of(model, matrix, words, format)
    return Documents(list(map(str, range(1, matrix.shape[0] + 1))), matrix, words=words)


def _say_unknown_counts(args: argparse.Namespace, words: list[str], totals: Any, known: list[str]) -> None:
    say_unknown(args, Coverage.of(dict(zip(words, totals.tolist(), strict=True)), set(known)))


def _in_columns_of(model: Any, matrix: csr_array, words: list[str] | None, format: str) -> csr_array:
    columns = model._fit.setup.columns
    if words and columns.names:
        return in_columns(matrix, words, columns)
    if model.tokenizer_:
        raise ValueError("The model was trained on text, so counts need their words. Add --vocabulary.")
    if format != "lda-c" and matrix.shape[1] != columns.count:
        raise ValueError(f"The counts have {matrix.shape[1]:,} words, but the model has {columns.count:,}.")
    return Bags(matrix)  # as LDA-C does not say how many words there are
