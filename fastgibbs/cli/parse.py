"""`fastgibbs parse`."""

import argparse
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import fastgibbs
from fastgibbs._checks import check_choice
from fastgibbs._io.files import name_of, read_text
from fastgibbs._reading.formats import SENTENCE_FORMATS
from fastgibbs._trees.files import HEAD
from fastgibbs._trees.tree import Tree, escaped
from fastgibbs.cli import _options, _saved, _table_flags
from fastgibbs.cli._options import adder, between, refuse_flags
from fastgibbs.cli._output import say, say_unknown, tell
from fastgibbs.cli._parts import parse_input
from fastgibbs.cli._parts.parse_input import Input
from fastgibbs.data.coverage import Coverage
from fastgibbs.metrics._trees import attachment_accuracy, bracket_scores, bracketing_accuracy, count_brackets

MODELS = {
    "latent": "LatentPCFG",
    "fragments": "TreeSubstitutionGrammar",
    "pcfg": "PCFG",
    "dependency": "DependencyGrammar",
}
OF_TREEBANKS = ("latent", "fragments")

# The flags that only some models have.
OWN_FLAGS = {
    "symbols": ("latent", "pcfg"),
    "grammars": ("latent",),
    "grammar": ("pcfg",),
    "write_grammar": ("pcfg",),
    "brackets": ("pcfg",),
    "leaves": ("dependency",),
    "tokens": ("pcfg", "dependency"),
    "inference": ("pcfg", "dependency"),
    "blocks": ("pcfg", "dependency"),
}
TRAINING_FLAGS = ("symbols", "grammars", "grammar", "leaves", "inference", "blocks")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = adder(parser)
    add(
        "input INPUT",
        "bracketed trees or a folder of them, CoNLL-U, or a sentence on each line, raw or tokenised. It may "
        "be compressed, and - is standard input",
    )
    add(
        "-o --output FILE",
        "for a tree on each line, or for CoNLL-U (default: standard output; but nothing, where --save keeps "
        "what a treebank taught)",
    )
    add("--max-length N", "a longer sentence gets a flat tree (default: 200)", type=between(int, 1, 1000))
    _options.add_training_flags(parser)

    add = adder(parser, "reading")
    add("--keep-function-tags", "NP-SBJ is another label than NP")
    add("--text-column NAME", "of a table: its words or sentences, by name or number")
    add("--tag-column NAME", "of a table, by name or number; in CoNLL-U, upos or xpos")
    add("--sentence-column NAME", "of a table of words: the ids of their sentences")
    _table_flags.add_flags(add, ("trees", "raw", *SENTENCE_FORMATS))

    add = adder(parser, "training")
    add(
        "--model",
        "latent and fragments learn from trees; pcfg and dependency need none (default: latent for trees, "
        "dependency for tagged words, and otherwise pcfg)",
        type=str.lower,
        choices=MODELS,
    )
    add(
        "-k --symbols N",
        "of a pcfg (default: 24); for latent, the most substates of each (default: 16)",
        type=between(int, 1, 256),
    )
    add("--grammars N", "for latent: how many parse together (default: 6)", type=between(int, 1, 64))
    add("--grammar FILE", "rules in NLTK's notation to parse by; with --iterations, to train from")
    add("--write-grammar FILE", "write a pcfg in NLTK's notation")
    add("--brackets", "no span of a pcfg may cross a bracket of INPUT's trees")
    add("--leaves TAGS", "for dependency: those that take no dependents, between spaces or commas; or none")
    add(
        "--tokens",
        "what the grammar reads (default: tags for dependency, if there are any)",
        type=str.lower,
        choices=("words", "tags"),
    )
    _options.add_inference_flags(add, "em for pcfg, variational for dependency")
    _saved.add_flags(parser, "parse")


def run(args: argparse.Namespace) -> None:
    files = _saved.outputs(args, "parse", [args.input, args.grammar, args.load])
    model = _given_model(args)
    given = parse_input.read(args, _known(model) if model else ())
    kind = _kind(args, model, given)
    for flag, kinds in OWN_FLAGS.items():
        refuse_flags(args, [flag] * (kind not in kinds), f"is for --model {' or '.join(kinds)}, not {kind}")
    X, trains = _tokens(args, kind, model, given), not model or bool(args.iterations)
    if (kind in OF_TREEBANKS and trains) or args.brackets:
        if not given.trees:
            raise ValueError(
                f"{'--brackets' if args.brackets else f'--model {kind}'} needs bracketed trees, and "
                f"{name_of(args.input)} has none."
            )
        y = given.trees
    else:
        y = None
    model = _saved.ready(args, model or _new_model(args, kind))
    vars(model).update({"max_length": args.max_length} if args.max_length else {})
    if trains:
        model._learn(X, y, args.cluster)
        say(args, f"Learnt a {MODELS[kind]} of {len(model.symbols_):,} symbols.")
    else:
        coverage = Coverage.of(Counter(chain.from_iterable(X)), _known(model))
        if kind == "dependency" and not given.tags and coverage.n_unknown > 0.9 * coverage.n_tokens:
            raise ValueError(
                f"The grammar reads symbols such as {', '.join(list(model.symbols_)[:3])}, which "
                f"{name_of(args.input)} lacks. If those are tags, run fastgibbs tag on the text first."
            )
        say_unknown(args, coverage)
    with _saved.saving(args, model, files):
        if args.write_grammar:
            files.write(args.write_grammar, [model.to_string().encode()])
        if kind in OF_TREEBANKS and trains and args.save and not args.output:
            return
        found = model.predict(X, y) if kind == "pcfg" else model.predict(X)
        lines = _conllu_lines(given, found) if kind == "dependency" else _tree_lines(given, X, found)
        files.write(args.output, (f"{line}\n".encode(errors="replace") for line in lines))
    if y is not None:
        tell("These scores are on trees that the model was given. For a fair one, parse others with --load.")
    _tell_scores(kind, given, found)


def _given_model(args: argparse.Namespace) -> Any:
    """None unless there is a saved model, or a written grammar."""
    if args.load:
        kinds = [MODELS[args.model]] if args.model else MODELS.values()
        return _saved.load(args, kinds, f"a {MODELS.get(args.model, 'grammar')}", TRAINING_FLAGS)
    if not args.grammar or args.model not in (None, "pcfg"):
        return None
    refuse_flags(args, ["symbols"], "cannot go with --grammar, which has its own")
    if not args.iterations:
        refuse_flags(
            args,
            ["inference", "blocks", "checkpoint", "scheduler"],
            "is for training, which --grammar does only with --iterations",
        )
    text = read_text(args.grammar, args.encoding)
    try:
        return fastgibbs.PCFG.from_string(text, **_options.inference_params(args))
    except ValueError as error:
        raise ValueError(f"{args.grammar}: {error}") from None


def _known(model: Any) -> Collection[str]:
    words = set(getattr(model, "vocabulary_", model.symbols_))
    return words | {bracket for bracket in "()" if escaped(bracket) in words}


def _kind(args: argparse.Namespace, model: Any, given: Input) -> str:
    if model:
        return next(kind for kind, name in MODELS.items() if name == type(model).__name__)
    if args.model or args.brackets:
        return str(args.model or "pcfg")
    return "latent" if given.trees else "dependency" if given.tags or given.conllu else "pcfg"


def _tokens(args: argparse.Namespace, kind: str, model: Any, given: Input) -> list[list[str]]:
    """A model that exists already gets whichever it knows more of."""
    if args.tokens == "tags" and not given.tags:
        raise ValueError(f"--tokens tags needs tags, and {name_of(args.input)} has none. Check --tag-column.")
    if not given.tags or args.tokens == "words" or kind in OF_TREEBANKS:
        return given.tokens
    takes_tags = kind == "dependency"
    if model:
        n_words, n_tags = (
            sum(map(_known(model).__contains__, chain(*own))) for own in (given.tokens, given.tags)
        )
        takes_tags = n_tags > n_words
    if takes_tags or args.tokens:
        say(args, "The grammar reads the words' tags.")
    return given.tags if takes_tags or args.tokens else given.tokens


def _new_model(args: argparse.Namespace, kind: str) -> Any:
    params = {"n_components": args.symbols, "n_grammars": args.grammars}
    if args.leaves is not None:  # a comma may be a tag too, between spaces
        listed = [
            tag for own in args.leaves.split() for tag in ([own] if own == "," else own.split(",")) if tag
        ]
        params["leaves"] = [] if args.leaves.lower() == "none" else listed
    if kind in OF_TREEBANKS:
        params["keep_function_tags"] = args.keep_function_tags
    params = {name: value for name, value in params.items() if value is not None}
    model = getattr(fastgibbs, MODELS[kind])(**params, **_options.inference_params(args))
    if args.inference:
        check_choice("--inference", args.inference, model._setup_type.inferences)
    return model


def _tree_lines(given: Input, X: list[list[str]], trees: list[str]) -> Iterator[str]:
    """With the words, even where the grammar read their tags."""
    for words, tree in zip(given.tokens, trees, strict=True):
        yield tree if X is given.tokens else str(Tree.read(tree)._replace(words=words))


def _conllu_lines(given: Input, heads: list[list[int]]) -> Iterator[str]:
    """CoNLL-U keeps all but its heads and relations. An empty sentence is a comment."""

    def cells(head: int) -> tuple[str, str, str]:
        return str(head), "dep" if head else "root", "_"

    waiting = iter(heads)
    for block in given.conllu:
        rows = [list(map(cells, own)) for own in islice(waiting, len(block.sentences))]
        for column in range(3):
            block = replace(
                block,
                lines=list(block.with_column(HEAD + column, [[row[column] for row in own] for own in rows])),
            )
        yield from block.lines
    for number, own in enumerate(waiting):
        words, tags = given.tokens[number], given.tags[number] if given.tags else ["_"] * len(own)
        yield f"# sent_id = {number + 1}"
        for place, (word, tag, head) in enumerate(zip(words, tags, own, strict=True), 1):
            yield "\t".join(
                [str(place), " ".join(word.split()) or "_", "_", tag, "_", "_", *cells(head), "_"]
            )
        yield ""


def _tell_scores(kind: str, given: Input, found: list[Any]) -> None:
    scores = {}
    if kind == "dependency" and given.heads:
        to_next = [[*range(2, len(own) + 1), 0] for own in found]
        scores = {
            "directed accuracy": attachment_accuracy(given.heads, found),
            "undirected": attachment_accuracy(given.heads, found, directed=False),
            "for always the next word": attachment_accuracy(given.heads, to_next),
        }
    elif kind in OF_TREEBANKS and given.trees:
        scores = {
            f"labelled {name}": x
            for name, x in bracket_scores(count_brackets(given.trees, found, True)).items()
        }
    elif kind == "pcfg" and given.trees:
        scores = {
            "unlabelled F1": bracket_scores(count_brackets(given.trees, found, False))["F1"],
            "brackets that cross none": bracketing_accuracy(given.trees, found),
        }
    if scores:
        tell(
            f"{len(found):,} sentences against gold: "
            f"{', '.join(f'{name} {x:.4f}' for name, x in scores.items())}"
        )
