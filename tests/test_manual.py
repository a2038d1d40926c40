"""Runs the examples of the README and the manual, a page at a time, on small files."""

import gzip
import os
import re
import shlex
import shutil
import subprocess
from copy import deepcopy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer

import fastgibbs
from fastgibbs import LDA, BayesianHMM, HMMAligner, Tokenizer
from fastgibbs.interop import write_mallet_state
from tests.cases import planted_pairs, small_texts, small_words
from tests.meaning.test_coreference import COREFUD
from tests.planted_meaning import LEXICON, planted_reviews
from tests.planted_series import planted_series
from tests.planted_trees import some_tree
from tests.texts import as_conllu, as_table, speeches, tagged_sentences, themed_texts

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# These build the project, and CI runs most of them itself.
NOT_EXAMPLES = ("make ", "pip ", "FASTGIBBS_DATA=", "export ")


def examples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    """A folder of files, and the names that a reader is taken to have."""
    folder, texts = tmp_path_factory.mktemp("manual"), [f"{text} game" for text in themed_texts()]
    (sentences, tags), (pairs, links) = tagged_sentences(), planted_pairs(40, 5)
    documents, words = Tokenizer(max_df=1).fit_transform(texts), CountVectorizer(stop_words="english")
    stars, names = np.arange(60) % 4, [["Ada", "Bo"][: n % 3] for n in range(60)]
    X = words.fit_transform(texts)
    table = as_table([["id", "text", "stars"], *zip(range(60), texts, stars, strict=True)])
    frame = speeches()
    files = {
        **dict.fromkeys(["posts.csv", "new-posts.csv"], table),
        **dict.fromkeys(["train.conllu", "test.conllu"], as_conllu(sentences, tags)),
        "speeches.csv": frame.to_csv(index=False),
        "sentences.txt": "\n".join(map(" ".join, sentences)),
        "unspaced.txt": "\n".join(map("".join, sentences)),
        "treebank.mrg": "\n".join(map(some_tree, sentences)),
        "words.txt": "\n".join(small_words()),
        "examples.tsv": "talked\ttalk ed\nkicking\tkick ing\n",
        "lecture.txt": "".join(map(str.capitalize, small_texts()[11])),
        "dictionary.tsv": "aawa\taazu\n",
        "reviews.csv": as_table([["text"], *([" ".join(own)] for own in planted_reviews(30)[0])]),
        "lexicon.tsv": "".join(f"{word}\t{label}\n" for word, label in LEXICON.items()),
        "stories.conllu": COREFUD,
        "tags.txt": "the DET\nrun NOUN VERB\n",
        "corpus.en-fr": "\n".join(" ||| ".join(map(" ".join, pair)) for pair in pairs),
        "test.gold": "\n".join(" ".join(f"{i}-{j}" for i, j in some) for some in links),
        "vocab.news.txt": "tea\nmilk\n",
    }
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    (folder / "docword.news.txt.gz").write_bytes(gzip.compress(b"2\n2\n2\n1 1 3\n2 2 1\n"))
    write_mallet_state(LDA(20, max_iter=5).fit(documents), documents, folder / "topic-state.gz")
    model = LDA(4, max_iter=60, random_state=0)
    return folder, {
        "fastgibbs": fastgibbs, "LDA": LDA, "frame": frame, "texts": texts, "ids": range(60),
        "readings": planted_series(0, n_steps=200).X,
        "years": np.arange(1970, 2030),
        "words": words.get_feature_names_out(),
        "stars": stars, "sections": stars, "authors": names, "links": names, "commenters": names,
        "comments": [[["nice"]] * len(some) for some in names],
        "X": X, "X_test": X, "documents": documents, "new_documents": documents, "titles": documents,
        "sentences": sentences, "gold_tags": tags, "chunks": [sentences[:40], sentences[40:]],
        "pairs": pairs, "forward_links": links, "reverse_links": links, "aligner": HMMAligner().fit(pairs),
        "hmm": BayesianHMM(4, max_iter=5).fit(sentences),
        "chains": fastgibbs.run_chains(model, X, n_chains=2),
        "choice": fastgibbs.choose_n_topics(X, [2, 4], estimator=model),
        "lda": model.fit(X, feature_names=words.get_feature_names_out()),
    }  # fmt: skip


@pytest.mark.filterwarnings("ignore:::pyLDAvis", "ignore::ResourceWarning")
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.stem)
def test_a_pages_examples_run(page, given, run, mallet_folder, request):
    if any("embed(" in code or "--embed" in code for _, code in examples(page)):
        request.getfixturevalue("embedding_folder")
    shutil.copytree(given[0], ".", dirs_exist_ok=True)
    names = {name: value if name == "fastgibbs" else deepcopy(value) for name, value in given[1].items()}
    plt.switch_backend("agg")
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in code.splitlines():
            program, *words = shlex.split(line, comments=True)
            if program == "fastgibbs":
                words, target = (words[:-2], words[-1]) if ">" in words else (words, os.devnull)
                Path(target).write_text(run(shlex.join(words))[0], "utf-8")
            elif program == "mallet":
                if mallet_folder:
                    subprocess.run([program, *words], capture_output=True, check=True)
            else:
                assert line.startswith(NOT_EXAMPLES)
    plt.close("all")


def test_the_readmes_commands_run(given, run):
    shutil.copytree(given[0], ".", dirs_exist_ok=True)
    table = (ROOT / "README.md").read_text("utf-8").partition("| Your question")[2].partition("\n\n")[0]
    lines = [line for row in table.splitlines()[2:] for line in re.findall("`(.+?)`", row.split("|")[3])]
    assert len(lines) > 10
    for line in lines:
        run(line)


def test_the_api_page_lists_every_public_name():
    listed = re.findall(r"^::: fastgibbs\.(\w+)$", (ROOT / "docs/api.md").read_text("utf-8"), re.M)
    assert {*fastgibbs.__all__, "dask"} - set(listed) == {
        "__version__",
        "symmetrize",
    }  # which `alignment` has
