"""`fastgibbs topics --model sentiment`."""

import argparse
import re
from pathlib import Path
from typing import Any

import numpy as np
from icu4py.breakers import WordBreaker

import fastgibbs
from fastgibbs._io.files import name_of
from fastgibbs._io.spreadsheet import csv_pieces
from fastgibbs._reading.notes import Notes
from fastgibbs._reading.text_files import TextColumns, ids_of, read_records
from fastgibbs._reading.word_lists import read_word_rows
from fastgibbs.cli import _options, _saved, _table_flags
from fastgibbs.cli._output import has_terminal, say, show
from fastgibbs.cli._output_files import OutputFiles
from fastgibbs.cli._own_files import digest_of, sealed, vouched_for
from fastgibbs.cli._topics.output import DOCUMENTS, MODEL, REPORT, TOPICS
from fastgibbs.report._sentiment import Subject, render, subjects_of
from fastgibbs.text._words import normalize, without_addresses

TRAINING_FLAGS = ("model", "lexicon", "negations", "topics", "iterations", "seed")
OWN_FLAGS = (
    *TRAINING_FLAGS,
    *_table_flags.LAYOUT_FLAGS,
    "input",
    "output",
    "load",
    "force",
    "encoding",
    "threads",
    "quiet",
    "format",
    "text_column",
    "id_column",
    "run",
)


def run(args: argparse.Namespace, loaded: Any) -> None:
    _options.refuse_flags(
        args,
        [
            name
            for name, value in vars(args).items()
            if name not in OWN_FLAGS and value != args.defaults.get(name, value)
        ],
        "is not for --model sentiment",
    )
    folder, names = Path(args.output), [TOPICS, DOCUMENTS, REPORT, *[MODEL] * (not loaded)]
    if loaded:
        _options.refuse_flags(args, TRAINING_FLAGS, "is for training, and a model from --load keeps its own")
    model = loaded or _new_model(args)
    columns = TextColumns(args.text_column, args.id_column, layout=_table_flags.layout(args))
    records = list(read_records(args.input, args.format or "auto", columns, args.encoding, notes := Notes()))
    documents = [_tokens(str(record.text)) for record in records]
    say(args, f"Read {len(documents):,} documents ({notes}): {sum(map(len, documents)):,} tokens.")
    if not any(documents):
        raise ValueError(f"{name_of(args.input)} has no text.")
    folder.mkdir(parents=True, exist_ok=True)
    files = OutputFiles(
        "topics",
        [("--output", str(folder / name)) for name in names],
        [args.input, args.lexicon],
        args.force,
        known=vouched_for(folder / REPORT),
    )
    if not loaded:
        model.set_params(verbose=has_terminal(args)).fit(documents)
    chances, sentences = model._fold_in(documents)
    subjects = subjects_of(model, sentences.sum(axis=0))
    labels = list(map(str, model.classes_))
    is_blank = ~sentences.any(axis=(1, 2))
    best = np.where(is_blank, "", np.array(labels)[chances.argmax(axis=1)])
    with files:
        header = [
            "topic",
            "share",
            "top_words",
            *(f"{kind}_{label}" for label in labels for kind in ("share", "words")),
        ]
        rows = (
            [
                own.number,
                own.share,
                " ".join(own.words),
                *(cell for _, share, words in own.opinions for cell in (share, " ".join(words))),
            ]
            for own in subjects
        )
        files.write(str(folder / TOPICS), csv_pieces(header, rows))
        header = [
            "id",
            "label",
            *(f"probability_{label}" for label in labels),
            *(f"topic_{n}_{label}" for n in range(len(subjects)) for label in labels),
        ]
        cells = np.column_stack([chances, sentences.reshape(len(chances), -1)]).round(4)
        files.write(
            str(folder / DOCUMENTS),
            csv_pieces(
                header,
                (
                    [name, str(label), *own.tolist()]
                    for name, label, own in zip(ids_of(records), best, cells, strict=True)
                ),
            ),
        )
        if not loaded:
            _saved.save(model, files, str(folder / MODEL))
        page = render(
            f"Opinions in {Path(name_of(args.input)).name}",
            subjects,
            {label: float(np.mean(best == label)) for label in labels},
            len(documents),
        )
        files.write(str(folder / REPORT), [sealed(page, map(digest_of, files.drafts.values()))])
    if not args.quiet:
        show(_summary(own).encode(errors="replace") for own in subjects)
    say(args, f"Open {folder / REPORT}.")


def _new_model(args: argparse.Namespace) -> Any:
    if not args.lexicon:
        raise ValueError("--model sentiment needs --lexicon, a file with a word and its label on each line.")
    if args.topics == "auto":
        raise ValueError("--model sentiment needs a number for -k.")
    rows = read_word_rows(
        args.lexicon, args.encoding, notes := Notes(), 2, "a word and its label, such as 'good' and 'pos'"
    )
    lexicon = {normalize(row.cells[0]): row.cells[-1].lower() for row in rows}
    say(args, f"Read a lexicon of {len(lexicon):,} words ({notes}).")
    return fastgibbs.SentimentTopics(
        args.topics or 10,
        lexicon=lexicon,
        negations=args.negations or "auto",
        **_options.inference_params(args),
    )


def _tokens(text: str) -> list[str]:
    """With their punctuation, and a full stop for an empty line. Words that a hyphen joins stay one."""
    text = re.sub(r"\n\s*\n", " . ", without_addresses(normalize(text.encode(errors="replace").decode())))
    tokens = [""]
    for token in WordBreaker(text, "en"):
        is_joined = (token == "-" and tokens[-1][-1:].isalnum()) or (
            token.isalnum() and len(tokens[-1]) > 1 and tokens[-1].endswith("-")
        )
        tokens[-1:] = [tokens[-1] + token] if is_joined else [tokens[-1], token]
    return [token.rstrip("-") or token for token in tokens if token.strip()]


def _summary(subject: Subject) -> str:
    lines = [f"{subject.number:>4} {subject.share:6.1%}  {' '.join(subject.words[:8])}"]
    return (
        "\n".join(
            lines
            + [f"{label:>12} {share:4.0%}  {' '.join(words[:8])}" for label, share, words in subject.opinions]
        )
        + "\n"
    )
