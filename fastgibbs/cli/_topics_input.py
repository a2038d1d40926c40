"""From the input of `fastgibbs topics` to what its model takes."""

import argparse
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fastgibbs._checks import warn
from fastgibbs.cli._options import refuse_flags
from fastgibbs.cli._output import has_terminal, say
from fastgibbs.cli._side_columns import Cells, named_columns
from fastgibbs.data.bags import Bags
from fastgibbs.data.count_files import read_counts, vocabulary_beside
from fastgibbs.data.files import name_of, read_text_lines
from fastgibbs.data.formats import COUNT_FORMATS, TABLES, guess_format
from fastgibbs.data.table import Wanted
from fastgibbs.data.text_files import read_table
from fastgibbs.text._stop_words import ENGLISH
from fastgibbs.text.tokenizer import Tokenizer

TABLE_FLAGS = ("text_column", "id_column", "no_header", "sheet")
WORD_FLAGS = ("stop_words", "min_df", "max_df", "min_length", "phrases")


@dataclass
class Documents:
    ids: list[str]
    X: Any  # lists of tokens, or counts
    texts: list[str] | None = None
    words: list[str] | None = None  # the columns of the counts
    tokenizer: Tokenizer | None = None
    cells: Cells = field(default_factory=dict)  # of the side data


def read_input(args: argparse.Namespace, model: Any) -> Documents:
    """Prepared as for the training of `model`, if there is one."""
    side = named_columns(args)
    format = args.format or guess_format(
        args.input, bool(args.text_column or args.id_column or args.no_header or side)
    )
    if side and format not in TABLES:
        raise ValueError(
            f"The {' and '.join(side)} must come from a table's columns, and {name_of(args.input)} is read "
            f"as {format!r}. Put them with the texts in a CSV, XLSX or JSON Lines file."
        )
    documents = (_read_counts if format in COUNT_FORMATS else _read_texts)(args, format, model)
    X = documents.X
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


def _read_texts(args: argparse.Namespace, format: str, model: Any) -> Documents:
    refuse_flags(args, ["vocabulary"], f"is for counts, and {name_of(args.input)} is read as text")
    tokenizer = _saved_tokenizer(args, model) if model else _new_tokenizer(args)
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
            _say_changes(args, tokenizer)
    return Documents(ids, tokens, texts, tokenizer=tokenizer, cells=dict(zip(columns, others, strict=True)))


def _new_tokenizer(args: argparse.Namespace) -> Tokenizer:
    params = {name: getattr(args, name) for name in WORD_FLAGS if getattr(args, name) is not None}
    if args.stop_words:
        params["stop_words"] = sorted(
            {word for name in args.stop_words for word in _stop_list(name, args.encoding)}
        )
    return Tokenizer(**params)


def _stop_list(name: str, encoding: str) -> list[str]:
    if name.lower() in ("english", "none"):
        return list(ENGLISH) if name.lower() == "english" else []
    if not Path(name).exists():
        raise ValueError(
            f"--stop-words takes english, none or a file of words, and there is no file {name!r}."
        )
    # Published lists have comments after either mark.
    return [line.partition("#")[0].partition("|")[0] for line in read_text_lines(name, encoding)]


def _saved_tokenizer(args: argparse.Namespace, model: Any) -> Tokenizer:
    if model.tokenizer_:
        tokenizer: Tokenizer = model.tokenizer_
        return tokenizer
    if not (words := model._word_names()):
        raise ValueError(f"{args.load} was fitted on counts without a vocabulary, so it cannot read text.")
    warn(f"{args.load} does not say how its texts were prepared, so these are split in the usual way.")
    return Tokenizer._of_words(words)


def _say_changes(args: argparse.Namespace, tokenizer: Tokenizer) -> None:
    say(args, "Dropped punctuation, numbers, and web and mail addresses.")
    for reason, n_words, n_tokens, examples in tokenizer.dropped_:
        say(args, f"Dropped {reason}: {n_tokens:,} tokens of {n_words:,} words ({', '.join(examples)}).")
    if tokenizer.phrases:
        phrases = [phrase for phrase in tokenizer.phrases_ if phrase in tokenizer.vocabulary_]
        some = ", ".join(phrases[:: len(phrases) // 5 + 1])
        say(
            args,
            f"Joined {len(phrases):,} phrases ({some})." if phrases else "Found no frequent phrases.",
        )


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
        theirs = [n for n, word in enumerate(words) if word in columns.index]
        ours = [columns.index[words[n]] for n in theirs]
        moves = csr_array((np.ones(len(ours)), (theirs, ours)), (len(words), columns.count))
        return csr_array(matrix @ moves)
    if model.tokenizer_:
        raise ValueError("The model was trained on text, so counts need their words. Add --vocabulary.")
    if format != "lda-c" and matrix.shape[1] != columns.count:
        raise ValueError(f"The counts have {matrix.shape[1]:,} words, but the model has {columns.count:,}.")
    return Bags(matrix)  # as LDA-C does not say how many words there are
