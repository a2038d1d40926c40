"""From the input of `fastgibbs topics` to what its model takes."""

import argparse
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fastgibbs._checks import warn
from fastgibbs._model_file import refusing_damage
from fastgibbs.cli._options import refuse_flags
from fastgibbs.cli._output import has_terminal, say
from fastgibbs.cli._prepared import prepared_input
from fastgibbs.cli._side_columns import Cells, named_columns
from fastgibbs.cli._text_flags import TABLE_FLAGS, WORD_FLAGS, new_tokenizer, saved_tokenizer, say_changes
from fastgibbs.data.bags import Bags
from fastgibbs.data.count_files import read_counts, vocabulary_beside
from fastgibbs.data.documents import in_columns
from fastgibbs.data.files import name_of
from fastgibbs.data.formats import COUNT_FORMATS, TABLES, guess_format
from fastgibbs.data.prepared import PreparedCorpus
from fastgibbs.data.table import Wanted, place_of
from fastgibbs.data.text_files import read_table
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


def read_input(args: argparse.Namespace, model: Any) -> Documents:
    """Prepared as for the training of `model`, if there is one."""
    if (corpus := prepared_input(args, args.input, ("tokens", "counts"), READING_FLAGS)) is not None:
        documents, lengths = _read_prepared(args, corpus), corpus._sizes()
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
        say(
            args,
            f"{n_empty:,} of the documents have no word to go by. They keep their rows, with typical shares.",
        )
    return documents


def _read_prepared(args: argparse.Namespace, corpus: PreparedCorpus) -> Documents:
    side, tree = named_columns(args), corpus._content.tokenizer
    kept = corpus.other_columns if side else {}
    if side and not kept:
        raise ValueError(
            f"{args.input} has no other columns. Prepare it with --other-columns {' '.join(side.values())}."
        )
    cells = {kind: [*kept.values()][place_of(name, list(kept), args.input)] for kind, name in side.items()}
    with refusing_damage(args.input, "corpus"):
        tokenizer = None if tree is None else Tokenizer._from_tree(tree)
    say(args, f"Read {len(corpus):,} documents (prepared): {corpus.n_tokens:,} tokens.")
    return Documents(corpus.ids, corpus, tokenizer=tokenizer, cells=cells)


def _read_file(args: argparse.Namespace, model: Any) -> Documents:
    side = named_columns(args)
    format = args.format or guess_format(
        args.input, bool(args.text_column or args.id_column or args.no_header or side)
    )
    if side and format not in TABLES:
        raise ValueError(
            f"The {' and '.join(side)} must come from a table's columns, and {name_of(args.input)} is read "
            f"as {format!r}. Put them with the texts in a CSV, XLSX or JSON Lines file."
        )
    return (_read_counts if format in COUNT_FORMATS else _read_texts)(args, format, model)


def _read_texts(args: argparse.Namespace, format: str, model: Any) -> Documents:
    refuse_flags(args, ["vocabulary"], f"is for counts, and {name_of(args.input)} is read as text")
    tokenizer = saved_tokenizer(args, model) if model else new_tokenizer(args)
    tokenizer.set_params(verbose=has_terminal(args))
    columns = named_columns(args)
    wanted = Wanted(args.text_column, args.id_column, not args.no_header, tuple(columns.values()))
    (ids, texts), others = read_table(args.input, format, wanted, args.sheet, args.encoding)
    if not texts:
        raise ValueError(f"{name_of(args.input)} has no documents.")
    tokens = tokenizer.transform(texts) if model else tokenizer.fit_transform(texts)
    if n_tokens := sum(map(len, tokens)):
        n_words = len(tokenizer.vocabulary_)
        kept = f"the model's {n_words:,} words" if model else f"{n_words:,} words"
        say(args, f"Read {len(texts):,} documents ({format}), and kept {n_tokens:,} tokens of {kept}.")
        if not model:
            say_changes(args, tokenizer)
    return Documents(ids, tokens, texts, tokenizer=tokenizer, cells=dict(zip(columns, others, strict=True)))


def _no_words(source: str, documents: Documents) -> str:
    if not documents.tokenizer or not documents.tokenizer.dropped_:
        return f"{source} has no words in any document. Check --text-column and --format."
    reasons = "; ".join(group.reason for group in documents.tokenizer.dropped_)
    return f"No word of {source} is left without its {reasons}. Try --min-df 1 --max-df 1 --stop-words none."


def _read_counts(args: argparse.Namespace, format: str, model: Any) -> Documents:
    refuse_flags(args, TABLE_FLAGS + WORD_FLAGS, f"is for text, and {name_of(args.input)} holds counts")
    vocabulary = args.vocabulary or vocabulary_beside(args.input)
    matrix, words = read_counts(args.input, format=format, vocabulary=vocabulary, encoding=args.encoding)
    naming = f"named by {vocabulary}" if words else "shown as numbers from 0 unless --vocabulary names them"
    say(args, f"Read {matrix.shape[0]:,} documents ({format}) and {matrix.shape[1]:,} words, {naming}.")
    if model:
        matrix = _in_columns_of(model, matrix, words, format)
    return Documents(list(map(str, range(1, matrix.shape[0] + 1))), matrix, words=words)


def _in_columns_of(model: Any, matrix: csr_array, words: list[str] | None, format: str) -> csr_array:
    columns = model._fit.setup.columns
    if words and columns.names:
        return in_columns(matrix, words, columns)
    if model.tokenizer_:
        raise ValueError("The model was trained on text, so counts need their words. Add --vocabulary.")
    if format != "lda-c" and matrix.shape[1] != columns.count:
        raise ValueError(f"The counts have {matrix.shape[1]:,} words, but the model has {columns.count:,}.")
    return Bags(matrix)  # as LDA-C does not say how many words there are
