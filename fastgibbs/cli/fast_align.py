"""`fastgibbs fast-align`."""

import argparse
from collections.abc import Iterator

import numpy as np
import scipy

import fastgibbs
from fastgibbs._io.files import STANDARD_INPUT
from fastgibbs._reading.bitext import arriving_pairs, read_file_pairs
from fastgibbs._training.workers import Workers
from fastgibbs.cli import _options
from fastgibbs.cli._options import adder
from fastgibbs.cli._output import has_terminal, has_tokens, link_lines, say, say_pairs, show
from fastgibbs.cli._output_files import OutputFiles
from fastgibbs.cli._parts import forced
from fastgibbs.cli._prepared import prepared_input
from fastgibbs.data.links import Links
from fastgibbs.data.pairs import Pairs, read_pairs

# So large that no count moves the table from uniform.
_FLAT_PRIOR = 1e16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, between = adder(parser), _options.between
    add("-i --input FILE", "'source ||| target' lines; - is standard input", required=True)
    add("-d --favor_diagonal", "prefer links near the diagonal")
    add("-o --optimize_tension", "learn how strongly")
    add("-v --variational_bayes", "put a Dirichlet prior on the translations")
    add("-r --reverse", "let the target explain the source; links stay source-target")
    add(
        "-I --iterations N",
        "passes, the last of which aligns (default: 5)",
        type=between(int, 1, 10**6),
        default=5,
    )
    add("-s --print_scores", "end each line with ' ||| ' and its log-probability")
    add("-N --no_null_word", "link every word")
    add(
        "-q --p0",
        "the null word's probability under -d (default: 0.08)",
        type=between(float, 0, 0.999),
        default=0.08,
    )
    add("-a --alpha", "the prior of -v (default: 0.01)", type=between(float, 1e-16, 1e16), default=0.01)
    add(
        "-T --diagonal_tension T",
        "the strength of -d, or its start; it implies -d (default: 4)",
        type=between(float, 0, 100),
    )
    add("-p -c --conditional_probabilities FILE", "write the table of translations")
    add(
        "-t --beam_threshold T",
        "-p keeps those with log p above -T times the word's greatest; -1000 keeps all (default: -4)",
        type=between(float, -1e6, 0),
        default=-4.0,
    )
    add(
        "-f --force_align FILE",
        "align by a table from -p, without training, and answer each line as it comes",
    )
    add(
        "-m --mean_srclen_multiplier M",
        "the ratio of lengths in -f's scores (default: 1)",
        type=between(float, 0, 1e6),
        default=1.0,
    )
    add("-b --thread_buffer_size N", "it changes nothing", type=int)
    _options.add_training_flags(parser)
    _options.add_force(parser)


def run(args: argparse.Namespace) -> None:
    diagonal = args.favor_diagonal or args.diagonal_tension is not None
    tension = 4.0 if args.diagonal_tension is None else args.diagonal_tension
    if args.force_align:
        _options.refuse_flags(
            args, ["conditional_probabilities", "scheduler"], "is for training, and -f does none"
        )
        return _force(args, tension if diagonal else None)
    files = OutputFiles(
        "fast-align", [("--output", None), ("-p", args.conditional_probabilities)], [args.input], args.force
    )
    with Workers(_options.threads(args)) as workers:
        corpus = prepared_input(args, args.input, ("pairs",))
        is_text = corpus is None
        pairs = read_file_pairs(args.input, None, args.encoding, workers) if is_text else read_pairs(corpus)
    say_pairs(args, pairs, "prepared" if corpus else "||| lines")
    if not args.conditional_probabilities and not has_tokens(pairs):
        show(link_lines(Links.none(len(pairs))))
        return
    pairs = pairs.reversed() if args.reverse else pairs
    model = fastgibbs.IBM1(
        inference="variational" if args.variational_bayes else "em",
        translation_prior=args.alpha if args.variational_bayes else 0,
        smooth_unmet=False,
        diagonal=diagonal,
        tension=tension,
        learn_tension=args.optimize_tension,
        null_probability=args.p0 if diagonal else None,
        null_weight=0 if args.no_null_word else 1,
        max_iter=args.iterations - 1,
        tol=0,
        n_jobs=_options.threads(args),
        verbose=has_terminal(args),
    )
    if args.iterations == 1:
        model.set_params(
            inference="em", translation_prior=_FLAT_PRIOR, smooth_unmet=True, learn_tension=False, max_iter=1
        )
    # fast_align lists the links by the position of the word that is explained.
    links = model._fit_links(pairs, None, args.cluster).reversed().sorted()
    links = links if args.reverse else links.reversed()
    n_sources, n_targets = np.diff(pairs.source.offsets), np.diff(pairs.target.offsets)
    ratio = float(np.mean(n_targets[n_sources > 0] / n_sources[n_sources > 0]))
    if args.conditional_probabilities:  # fast_align's force_align.py reads these lines, for -m and -T
        say(args, f"expected target length = source length * {ratio:g}")
        say(args, f"     final tension: {model.tension_ if diagonal else tension:g}")
    with files:
        files.write(
            None, _scored_lines(links, pairs, model, ratio) if args.print_scores else link_lines(links)
        )
        if args.conditional_probabilities:
            files.write(
                args.conditional_probabilities, forced.table_lines(model._translations(), args.beam_threshold)
            )


def _force(args: argparse.Namespace, tension: float | None) -> None:
    table = forced.read_table(args.force_align, args.encoding)
    with Workers(None) as workers:
        is_piped = args.input == STANDARD_INPUT
        for pairs in (
            arriving_pairs(args.encoding, workers)
            if is_piped
            else [read_file_pairs(args.input, None, args.encoding, workers)]
        ):
            show(forced.forced_lines(args, table, tension, pairs))


def _scored_lines(links: Links, pairs: Pairs, model: "fastgibbs.IBM1", ratio: float) -> Iterator[bytes]:
    """fast_align's score includes the target's length, as a Poisson count."""
    n_sources, n_targets = np.diff(pairs.source.offsets), np.diff(pairs.target.offsets)
    scores = model.score_samples(pairs) + scipy.stats.poisson.logpmf(n_targets, 0.05 + ratio * n_sources)
    for line, score, length in zip(links.to_text().splitlines(), scores, n_targets, strict=True):
        yield b"%s ||| %g\n" % (line, score) if length else b"\n"
