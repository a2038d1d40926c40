"""Lays out 20 Newsgroups under FASTGIBBS_DATA, and says where the other corpora come from."""

import gzip
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.sparse import save_npz
from sklearn.datasets import fetch_20newsgroups
from sklearn.feature_extraction.text import CountVectorizer

PAGE = Path(__file__).parents[1] / "docs/corpora.md"


def fetch_newsgroups(folder: Path) -> None:
    """train.npz comes last, as it marks the corpus as present."""
    splits = {
        split: fetch_20newsgroups(subset=split, remove=("headers", "footers", "quotes"))
        for split in ("test", "train")
    }
    vectorizer = CountVectorizer(
        token_pattern=r"\b[a-z]{3,}\b", stop_words="english", min_df=5, dtype=np.int32
    )
    words = vectorizer.fit(splits["train"].data).get_feature_names_out()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "vocab.txt").write_text("".join(f"{word}\n" for word in words), "utf-8")
    with gzip.open(folder / "posts.jsonl.gz", "wt", encoding="utf-8") as file:
        for split, posts in reversed(splits.items()):
            for text, label in zip(posts.data, posts.target, strict=True):
                print(
                    json.dumps({"split": split, "label": posts.target_names[label], "text": text}), file=file
                )
    for split, posts in splits.items():
        save_npz(folder / f"{split}.npz", vectorizer.transform(posts.data))


def missing(folder: Path) -> Iterator[str]:
    """The manual's entry for each corpus whose first file is not there."""
    for line in PAGE.read_text("utf-8").splitlines():
        if (first := re.match(r"\| `(.+?)`", line)) and not (folder / first[1]).exists():
            paths, content, credit, source = re.sub(r"\[.+?\]\((.+?)\)", r"\1", line).strip("| ").split(" | ")
            yield f"{paths}\n    holds: {content}\n    by: {credit}\n    from: {source}".replace("`", "")


def main() -> None:
    if not (name := os.environ.get("FASTGIBBS_DATA")):
        raise SystemExit("Set FASTGIBBS_DATA to the folder that is to hold the corpora.")
    folder = Path(name).expanduser()
    if not (folder / "topics/20news/train.npz").exists():
        print("Fetching 20 Newsgroups, which is about 14 MB.", flush=True)
        try:
            fetch_newsgroups(folder / "topics/20news")
        except OSError as error:
            print(f"That failed: {error}")
    entries = list(missing(folder))
    print(f"{folder} lacks these:" if entries else f"{folder} has every corpus.", *entries, sep="\n\n")
    if entries:
        print(f"\nThe end of {PAGE} describes the formats.")


if __name__ == "__main__":
    main()
