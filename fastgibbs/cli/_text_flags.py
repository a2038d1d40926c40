"""The flags that say how to read documents and which words to keep, and the tokenizer that they ask for."""

import argparse
from pathlib import Path
from typing import Any

import fastgibbs
from fastgibbs._checks import warn
from fastgibbs._io.files import read_text_lines
from fastgibbs.cli import _table_flags
from fastgibbs.cli._options import adder, between
from fastgibbs.cli._output import say

TABLE_FLAGS = ("text_column", "tokens_column", "id_column", *_table_flags.LAYOUT_FLAGS)
_PARAMS = ("language", "token_pattern", "stem", "min_df", "max_df", "min_length", "phrases")  # of Tokenizer
WORD_FLAGS = (*_PARAMS, "stop_words", "keep_case")
STOP_WORDS_HELP = (
    "words to leave out: auto, the language's function words (the default); english; none; a file of words; "
    "or several of those"
)


def add_flags(parser: argparse.ArgumentParser, formats: tuple[str, ...]) -> None:
    group = parser.add_argument_group("reading")
    add = adder(group.add_mutually_exclusive_group())
    add("--text-column NAME", "of a table (default: text, or the one with such a name)")
    add("--tokens-column NAME", "in place of texts, ready tokens: lists, or between spaces")
    add = adder(group)
    add("--id-column NAME", "of a table (default: id, or else documents count from 1)")
    add("--vocabulary FILE", "for counts: each column's word on a line, or gensim's dictionary")
    _table_flags.add_flags(add, formats)

    add = adder(parser, "words")
    add("--language NAME", "such as de, German or de+fr (default: detected)")
    add("--stop-words LIST", STOP_WORDS_HELP, nargs="+")
    add("--token-pattern REGEX", "its matches are the tokens, such as '[#@]?\\w+(-\\w+)*'")
    add("--keep-case", "do not put words in lower case")
    add("--stem", "replace each word by its Snowball stem", default=None)
    add(
        "--min-df N",
        "leave out words in fewer than N documents (default: from 1 to 5, by their number)",
        type=between(int, 1, 10**9),
    )
    add(
        "--max-df SHARE",
        "leave out words in more than this share of the documents (default: 0.6)",
        type=between(float, 0, 1),
    )
    add("--min-length N", "leave out shorter words (default: 2)", type=between(int, 1, 100))
    add("--phrases", "join frequent phrases, as in new_york", default=None)


def new_tokenizer(args: argparse.Namespace) -> "fastgibbs.Tokenizer":
    params = {name: getattr(args, name) for name in _PARAMS if getattr(args, name) is not None}
    return fastgibbs.Tokenizer(
        **params, **stop_word_params(args), lowercase=not (args.keep_case or args.tokens_column)
    )


def stop_word_params(args: argparse.Namespace) -> dict[str, Any]:
    if not args.stop_words:
        return {}
    lists = [name for name in args.stop_words if name.lower() != "auto"]
    words = sorted({word for name in lists for word in _stop_list(name, args.encoding)})
    return {"stop_words" if lists == args.stop_words else "extra_stop_words": words}


def _stop_list(name: str, encoding: str) -> list[str]:
    if name.lower() in ("english", "none"):
        from fastgibbs.text._stop_words import ENGLISH  # slow, so only now

        return list(ENGLISH) if name.lower() == "english" else []
    if not Path(name).exists():
        raise ValueError(
            f"--stop-words takes auto, english, none or a file of words, and there is no file {name!r}. To "
            "name the texts' language, use --language."
        )
    # Published lists have comments after either mark.
    return [line.partition("#")[0].partition("|")[0] for line in read_text_lines(name, encoding)]


def saved_tokenizer(args: argparse.Namespace, model: Any) -> "fastgibbs.Tokenizer":
    if model.tokenizer_:
        tokenizer: fastgibbs.Tokenizer = model.tokenizer_
        return tokenizer
    if not (words := model._word_names()):
        raise ValueError(f"{args.load} was fitted on counts without a vocabulary, so it cannot read text.")
    warn(f"{args.load} does not say how its texts were prepared, so these are split in the usual way.")
    return fastgibbs.Tokenizer._of_words(words)


def describe_language(args: argparse.Namespace, tokenizer: "fastgibbs.Tokenizer") -> str:
    """Texts for a saved model are read as its language, whichever they are in."""
    from fastgibbs.text._languages import describe  # slow, so only now

    return f"{'as' if args.load else 'in'} {describe(tokenizer.language_)}"


def say_changes(args: argparse.Namespace, tokenizer: "fastgibbs.Tokenizer") -> None:
    if tokenizer._cutting.has_own_rules:
        say(args, "Dropped punctuation, numbers, and web and mail addresses.")
    for reason, n_words, n_tokens, examples in tokenizer.dropped_:
        say(args, f"Dropped {reason}: {n_tokens:,} tokens of {n_words:,} words ({', '.join(examples)}).")
    if tokenizer.phrases:
        phrases = [phrase for phrase in tokenizer.phrases_ if phrase in tokenizer.vocabulary_]
        some = ", ".join(phrases[:: len(phrases) // 5 + 1])
        joined = f"Joined {len(phrases):,} phrases ({some})."
        say(args, joined if phrases else "Found no frequent phrases.")
