"""`fastgibbs topics`: trains or loads a model, and has its results written."""

import argparse
import hashlib
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import fastgibbs
from fastgibbs._checks import check_choice, warn
from fastgibbs._io.model_file import Tree, checksum_of
from fastgibbs._training.run import shallow_dict
from fastgibbs.cli import _options, _saved
from fastgibbs.cli._output import has_terminal, say, show, tell
from fastgibbs.cli._text_flags import WORD_FLAGS
from fastgibbs.cli._topics import output, sentiment
from fastgibbs.cli._topics.covariates import Covariates, covariate_headings, read_covariate_cells
from fastgibbs.cli._topics.editing import asks_for_edits, edit
from fastgibbs.cli._topics.embedding import asks_for_embeddings, embeddings_of
from fastgibbs.cli._topics.input import Documents, read_input
from fastgibbs.cli._topics.side_columns import command_for, side_data
from fastgibbs.data.documents import fingerprint
from fastgibbs.data.prepared import PreparedCorpus
from fastgibbs.topics._commands import DEFAULT_TOPICS, Command, columns, commands
from fastgibbs.topics._results.effects import LEVEL, Study, estimate_effects
from fastgibbs.topics._results.selection import FEWEST_DOCUMENTS, TopicChoice, search
from fastgibbs.topics._results.tables import TopicResults

TRAINING_FLAGS = ("topics", "model", "inference", "iterations", "seed", "blocks", "content")


def run(args: argparse.Namespace) -> None:
    folder = Path(args.output)
    output.check_folder(args, folder)
    loaded = _load(args, folder) if args.load else None
    if isinstance(loaded, fastgibbs.SentimentTopics) or args.model == "sentiment":
        return sentiment.run(args, loaded)
    _options.refuse_flags(args, ["lexicon", "negations"], "is for training --model sentiment")
    if not args.load:
        _settle_model(args)
    documents = read_input(args, loaded)
    command = _command_of_loaded(args, loaded) if loaded else command_for(args, documents.cells)
    covariates = read_covariate_cells(args, documents.cells, documents.ids)
    model = loaded or _new_model(args, command, covariates)
    classes = getattr(model, "classes_", np.empty(0)).tolist()
    side = side_data(args, command, classes, documents.cells, documents.ids, documents.tokenizer)
    if covariates.columns:  # so that a fault in them is found before the training, and not after
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            Study(documents.lengths > 0, covariates.columns, covariates.smooth, covariates.groups)
    evidence, notes = _evidence(args, command, documents, covariates, loaded)
    checkpoint = None
    if not loaded:
        checkpoint = folder / f"checkpoint-{_key_of_run(args, model, documents, side, evidence)}.fgm"
        _train(args, command, model, documents, side | evidence, notes, checkpoint)
    elif args.update:
        model.set_params(n_jobs=_options.threads(args), verbose=has_terminal(args))
        model.partial_fit(documents.X, tokenizer=documents.tokenizer)
    try:
        score = model.score(documents.X, **side) if loaded and side else None
        if asks_for_edits(args):
            edit(args, model)
        results = _results(args, model, documents, evidence)
        if command.takes and not evidence and not results.is_training_data:
            say(args, f"Without their {command.takes}, the documents are read by their words alone.")
        given = covariates.columns, covariates.smooth, covariates.groups
        effects = estimate_effects(results, *given, LEVEL) if covariates.columns else None
        *others, last = output.write(args, folder, results, documents.texts, effects)
    except BaseException:
        if checkpoint:
            tell(f"The trained model is kept in {checkpoint}. The same command goes on from there.")
        raise
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    if args.tree or not args.quiet:
        show([(output.tree_text if args.tree else output.summary)(results).encode(errors="replace")])
    if score is not None:
        show([f"{command.score_name} {score:.4f}\n".encode()])
    if loaded and effects is None and _saved.topic_model_path(args).with_name(output.EFFECTS).is_file():
        say(args, f"For {output.EFFECTS} and its panels, give --covariates, --time and --group-column again.")
    say(args, f"Open {folder / output.REPORT}. Beside it are {', '.join(others)} and {last}.")


def _results(
    args: argparse.Namespace, model: Any, documents: Documents, evidence: dict[str, Any]
) -> TopicResults:
    words = None if model._word_names() else documents.words
    words = words if words and len(words) == model.n_features_in_ else None
    model.set_params(n_jobs=_options.threads(args))
    return TopicResults(model, documents.X, words, documents.ids, **evidence)


def _settle_model(args: argparse.Namespace) -> None:
    """Fills in --model where another flag implies it."""
    _options.refuse_flags(args, ["update"], "goes on training a saved model. Name one with --load")
    by_input: dict[str | None, str] = {command.takes: command.name for command in commands().values()}
    implied = {
        "--content": (args.content, "covariates"),
        "--embed": (asks_for_embeddings(args), "embeddings"),
    }
    for flag, (is_given, takes) in implied.items():
        wanted = by_input[takes]
        if is_given and args.model not in (None, wanted):
            raise ValueError(f"{flag} is for --model {wanted}, and cannot go with {args.model}.")
        args.model = wanted if is_given else args.model
    if args.model == by_input["times"] and args.time is None:
        raise ValueError(f"--model {args.model} needs --time, with the column of the documents' dates.")
    if args.model == by_input["covariates"] and not covariate_headings(args):
        raise ValueError(f"--model {args.model} needs --covariates or --time.")


def _evidence(
    args: argparse.Namespace, command: Command, documents: Documents, covariates: Covariates, loaded: Any
) -> tuple[dict[str, Any], Tree]:
    """The side data that has flags of its own, by its keyword; and what a new model notes of it."""
    if command.takes == "embeddings":
        embeddings, notes = embeddings_of(args, documents, loaded)
        return {"embeddings": embeddings}, notes
    _options.refuse_flags(args, ["embed", "embed_model", "embeddings"], f"is of no use to {command.model}")
    if command.takes == "times" and covariates.time:
        return {"times": covariates.time}, {}
    names = {column.name for column in covariates.columns}
    if command.takes == "covariates" and (
        not loaded or {term.name for term in loaded._fit.setup.terms} <= names
    ):
        return {"covariates": covariates.columns}, {}
    return {}, {}


def _load(args: argparse.Namespace, folder: Path) -> Any:
    reason = "is for training, and a model from --load keeps its own"
    _options.refuse_flags(args, TRAINING_FLAGS + WORD_FLAGS, reason)
    lists = [f"{name}_column" for name, column in columns().items() if not column.is_response]
    _options.refuse_flags(args, lists, "is for training. A model from --load predicts from the words alone")
    if (folder / output.MODEL).exists() and not output.writes_model(args):
        raise ValueError(
            f"{folder} holds a model and its own results, which would be lost. Name another with -o."
        )
    model = _saved.load_kind(
        _saved.topic_model_path(args),
        "a topic model",
        lambda own: hasattr(own, "topic_word_") or hasattr(own, "subject_word_"),
    )
    if args.update and not hasattr(model, "partial_fit"):
        raise ValueError(
            "--update goes on training LDA, or a model with --inference online; this is "
            f"{type(model).__name__} with {model._inference_name()}. Train it anew on all documents."
        )
    return model


def _command_of_loaded(args: argparse.Namespace, model: Any) -> Command:
    command = next(one for one in commands().values() if one.model == type(model).__name__)
    others = columns().keys() - {column.name for column in command.columns}
    reason = f"is to score predictions, and {command.model} has none{' of those' * bool(command.score_name)}"
    _options.refuse_flags(args, [f"{name}_column" for name in sorted(others)], reason)
    return command


def _new_model(args: argparse.Namespace, command: Command, covariates: Covariates) -> Any:
    own = (
        {"content": covariates.content, "smooth": covariates.smooth} if command.takes == "covariates" else {}
    )
    model = getattr(fastgibbs, command.model)(**_options.inference_params(args), **own)
    check_choice(f"--inference for {command.name}", model.inference, model._setup_type.inferences)
    return model


def _key_of_run(
    args: argparse.Namespace, model: Any, documents: Documents, side: dict[str, Any], evidence: dict[str, Any]
) -> str:
    """A checkpoint is named by all that decides its model, so that only the same job goes on from it."""
    X, tokenizer = documents.X, documents.tokenizer
    settings = args.topics or DEFAULT_TOPICS, type(model).__name__, model.get_params(), documents.words
    digest = hashlib.sha256(ascii((settings, side, tokenizer and tokenizer._to_tree())).encode())
    if evidence:
        digest.update(model._read_side(len(documents.ids), evidence).fingerprint().encode())
    if isinstance(X, PreparedCorpus):
        digest.update(checksum_of(args.input))
    else:
        digest.update(("\n".join(map(" ".join, X)) if isinstance(X, list) else fingerprint(X)).encode())
    return digest.hexdigest()[:12]


def _train(
    args: argparse.Namespace,
    command: Command,
    model: Any,
    documents: Documents,
    side: dict[str, Any],
    notes: Tree,
    checkpoint: Path,
) -> None:
    if checkpoint.exists():
        stopped = fastgibbs.load(checkpoint)
        say(args, f"Going on from {checkpoint}, after {stopped.n_iter_:,} iterations.")
        n_topics = stopped.n_components
    elif args.topics == "auto" and not hasattr(model, "max_components"):
        choice = _choose(args, model, documents, side)
        n_topics, notes = choice.recommended, notes | {"choice": shallow_dict(choice)}
    elif args.topics in (None, "auto"):
        n_topics = command.default_topics or model.n_components
    else:
        n_topics = args.topics
    if n_topics and n_topics > len(documents.ids):
        warn(f"There are more topics than documents, {len(documents.ids):,}. Is each on its own row or line?")
    model.set_params(
        n_components=n_topics, n_jobs=_options.threads(args), verbose=has_terminal(args), warm_start=True,
        checkpoint=checkpoint,
    )  # fmt: skip
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    try:
        given = {"y": None, "feature_names": documents.words, "tokenizer": documents.tokenizer} | side
        model._learn(documents.X, cluster=args.cluster, notes=notes, **given)
    except KeyboardInterrupt:
        say(args, "Stopped. Run the same command to go on from here.")
        raise


def _choose(args: argparse.Namespace, model: Any, documents: Documents, side: dict[str, Any]) -> TopicChoice:
    if len(documents.ids) < FEWEST_DOCUMENTS:
        raise ValueError(
            f"-k auto needs {FEWEST_DOCUMENTS} documents or more, to hold some out. Give a number."
        )
    choice = search(
        documents.X, "auto", model, X_val=None, n_chains=2, n_jobs=_options.threads(args), random_state=None,
        verbose=has_terminal(args), side=side, cluster=args.cluster,
    )  # fmt: skip
    say(args, choice._describe("Chose -k "))
    return choice
