"""Sentence embeddings of texts, by a pretrained model that runs on this machine."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from fastgibbs._io.drafts import StrPath
from fastgibbs._system.extras import import_extra
from fastgibbs._training.workers import Workers
from fastgibbs.text._documents import each_text

# The ONNX export of sentence-transformers/all-MiniLM-L6-v2. A fixed revision keeps saved models' embeddings
# comparable with new ones.
REPOSITORY, REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
FILES = ("onnx/model.onnx", "tokenizer.json")

MOST_PIECES = 256  # of a text; sentence-transformers reads no more with this model
MOST_LETTERS = 40 * MOST_PIECES  # which spares cutting a whole book into pieces
PIECES_IN_BATCH, TEXTS_AT_A_TIME = 1024, 10_000


def embed(
    texts: Iterable[str | None],
    *,
    folder: StrPath | None = None,
    n_jobs: int | None = None,
    verbose: bool = True,
) -> NDArray[np.float32]:
    """Texts x dimensions: each text's sentence embedding, of length 1. A blank text gets zeros.

    The model is all-MiniLM-L6-v2, which knows English and reads about the first 200 words of a text. The
    first call downloads its 90 MB from huggingface.co; the texts never leave this machine. It needs the extra
    `embed`.

    A `folder` replaces it by another model whose embedding is the mean over its tokens, such as a
    multilingual one. That holds `tokenizer.json`, and `model.onnx` or `onnx/model.onnx`. `n_jobs` is the
    number of threads, which never changes the result, and `verbose` shows a progress bar.
    """
    if isinstance(texts, str):
        raise ValueError("embed takes a list of texts, and not one. Write embed([text]).")
    listed, job = [text.strip()[:MOST_LETTERS] for text in each_text(texts)], "Embedding texts"
    runtime, tokenizers = (import_extra(name, "embed", job) for name in ("onnxruntime", "tokenizers"))
    network, vocabulary = _download() if folder is None else _files_in(Path(folder))
    try:
        session, cutter = _open_network(runtime, network), tokenizers.Tokenizer.from_file(vocabulary)
        cut = partial(cutter.compile().encode, padding=None, truncation=tokenizers.Truncation(MOST_PIECES))
        n_dimensions = _mean_of_tokens(session, np.array([cut("text").ids])).shape[1]
    except Exception as error:  # both libraries raise types of their own
        raise ValueError(f"Cannot use {network} with {vocabulary} to embed texts: {error}") from error

    embeddings = np.zeros((len(listed), n_dimensions), np.float32)
    filled = np.flatnonzero(list(map(bool, listed)))
    with Workers(n_jobs) as workers, tqdm(desc="Embedding", total=len(filled), disable=not verbose) as bar:

        def run(rows: NDArray[np.intp], pieces: NDArray[np.int64]) -> None:
            embeddings[rows] = _mean_of_tokens(session, pieces)
            bar.update(len(rows))

        def run_all(batches: list[tuple[NDArray[np.intp], NDArray[np.int64]]]) -> None:
            workers.share(lambda n, _: run(*batches[n]), range(len(batches) + 1))

        for first in range(0, len(filled), TEXTS_AT_A_TIME):
            rows = filled[first : first + TEXTS_AT_A_TIME]
            run_all(list(_batches(rows, [cut(_encodable(listed[row])).ids for row in rows])))
    return embeddings


def _download() -> tuple[Path, Path]:
    hub = import_extra("huggingface_hub", "embed", "Downloading the model that embeds texts")
    try:
        network, vocabulary = (hub.hf_hub_download(REPOSITORY, name, revision=REVISION) for name in FILES)
    except Exception as error:  # of the hub, of its HTTP library or of the disk
        raise OSError(
            f"Cannot download the embedding model {REPOSITORY} from huggingface.co ({type(error).__name__}). "
            f"Check the connection; or fetch its {' and '.join(FILES)} elsewhere, and name their folder with "
            "--embed-model (folder= in Python)."
        ) from error
    return Path(network), Path(vocabulary)


def _files_in(folder: Path) -> tuple[Path, Path]:
    networks = [path for path in (folder / "model.onnx", folder / FILES[0]) if path.is_file()]
    if not networks or not (folder / FILES[1]).is_file():
        raise ValueError(f"{folder} holds no embedding model, which is model.onnx and {FILES[1]}.")
    return networks[0], folder / FILES[1]


def _open_network(runtime: Any, path: Path) -> Any:
    """A batch runs on one thread, so the order of its sums does not depend on how many there are."""
    runtime.disable_telemetry_events()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return runtime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def _encodable(text: str) -> str:
    """JSON can hold half of a surrogate pair, which the tokenizer refuses."""
    return text.encode(errors="replace").decode()


def _batches(
    rows: NDArray[np.intp], pieces: list[list[int]]
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.int64]]]:
    """Rows, and their texts x pieces. The texts of a batch have one length, so no work goes to padding."""
    lengths = np.array(list(map(len, pieces)))
    for length in np.unique(lengths[lengths > 0]):
        alike = np.flatnonzero(lengths == length)
        for places in np.array_split(alike, -(-len(alike) * length // PIECES_IN_BATCH)):
            yield rows[places], np.array([pieces[place] for place in places], np.int64)


def _mean_of_tokens(session: Any, pieces: NDArray[np.int64]) -> NDArray[np.float32]:
    inputs = {"input_ids": pieces, "attention_mask": np.ones_like(pieces), "token_type_ids": 0 * pieces}
    by_token = session.run(None, {one.name: inputs[one.name] for one in session.get_inputs()})[0]
    means = by_token.mean(axis=1)
    units: NDArray[np.float32] = means / np.linalg.norm(means, axis=1, keepdims=True)
    return units
