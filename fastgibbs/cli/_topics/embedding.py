"""The embeddings of --embed and --embeddings."""

import argparse
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgibbs._io.model_file import Tree
from fastgibbs.cli._options import refuse_flags, threads
from fastgibbs.cli._output import has_terminal, say
from fastgibbs.cli._topics.input import Documents
from fastgibbs.text._embedding import embed
from fastgibbs.topics.embedded.space import read_embeddings

# A saved model keeps this text's embedding, to tell whether new texts are embedded by the same network.
PROBE = "A quiet river runs past the old mill."


def asks_for_embeddings(args: argparse.Namespace) -> bool:
    return bool(args.embed or args.embed_model is not None or args.embeddings is not None)


def embeddings_of(
    args: argparse.Namespace, documents: Documents, loaded: Any
) -> tuple[NDArray[np.float32], Tree]:
    """Documents x dimensions, and what a new model notes of where they came from."""
    if args.embeddings is not None:
        refuse_flags(args, ["embed", "embed_model"], "computes embeddings, and --embeddings already has them")
        return _read_file(args.embeddings, len(documents.ids)), {}
    if documents.texts is None:
        raise ValueError(
            "--embed needs the texts, and this input has only their words. Pass --embeddings FILE."
        )
    trained = loaded._fit.setup.notes.get("probe") if loaded else None
    if loaded and trained is None and not asks_for_embeddings(args):
        raise ValueError(
            "The model was trained on embeddings. Give these texts theirs, by --embeddings or --embed."
        )
    language = documents.tokenizer.language_ if documents.tokenizer else "en"
    if args.embed_model is None and not loaded and "en" not in language.split("+"):
        raise ValueError(
            f"--embed's own model knows English alone, and the texts are in {language!r}. Name a "
            "multilingual one with --embed-model, or use --model mixture. If they are English, add "
            "--language en."
        )
    probe = embed([PROBE], folder=args.embed_model, verbose=False)[0]
    if trained is not None and not (
        np.shape(trained) == probe.shape and np.allclose(trained, probe, atol=0.01)
    ):
        raise ValueError(
            "The model was trained on another network's embeddings. Give --embed-model as in training."
        )
    say(args, f"Embedding {len(documents.texts):,} texts.")
    return embed(
        documents.texts, folder=args.embed_model, n_jobs=threads(args), verbose=has_terminal(args)
    ), {"probe": probe}


def _read_file(path: str, n_documents: int) -> NDArray[np.float32]:
    try:
        table = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise ValueError(f"{path} is no array of numbers that numpy.save wrote: {error}") from None
    return read_embeddings(table, n_documents)
