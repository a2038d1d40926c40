import csv
import json
import tracemalloc
from itertools import accumulate, combinations, pairwise

import numpy as np
import pytest
from scipy.special import gammaln, logsumexp
from scipy.stats import nbinom

from fastgibbs import DiscourseSegmenter, split_sentences
from fastgibbs.cli import main
from fastgibbs.segmentation.discourse import cutting


def planted(lengths, seed=0, letters="bdfgklmnpr"):
    """Each segment has six words of its own, in sentences of four."""
    rng = np.random.default_rng(seed)
    subjects = [["".join(rng.choice(list(letters), 5)) + letters[0] for _ in range(6)] for _ in lengths]
    return [
        " ".join(rng.choice(words, 4, replace=False)).capitalize() + ". "
        for words, n in zip(subjects, lengths, strict=True)
        for _ in range(n)
    ]


def every_way(sentences, model):
    """From each tuple of lengths to its log prior and log-likelihood."""
    rows = [set(own.lower().strip(". ").split()) for own in sentences]
    n = len(sentences)
    prior = model.word_prior
    words, ways = sorted(set().union(*rows)), {}
    for cuts in (cuts for k in range(n) for cuts in combinations(range(1, n), k)):
        spans, total = list(pairwise([0, *cuts, n])), prior * len(words)
        counts = np.array([[sum(word in row for row in rows[a:b]) for word in words] for a, b in spans])
        of_words = (gammaln(counts + prior) - gammaln(prior)).sum() - (
            gammaln(counts.sum(axis=1) + total) - gammaln(total)
        ).sum()
        lengths = np.diff(spans).ravel()
        ways[tuple(lengths.tolist())] = (
            nbinom.logpmf(lengths - 1, 2, 2 / (model.segment_length_ + 1)).sum(),
            of_words,
        )
    return ways


@pytest.mark.parametrize("n_segments", [None, 1, 3])
@pytest.mark.parametrize("limits", [{}, {"min_sentences": 2}, {"max_sentences": 9, "max_characters": 400}])
def test_the_dynamic_program_equals_brute_force(n_segments, limits):
    X = [planted([3, 1, 4])]
    model = DiscourseSegmenter(word_prior=0.6, language="en", **limits).fit(X)
    ways = {own: logs for own, logs in every_way(X[0], model).items() if min(own) >= model.min_sentences}
    priors, _ = np.array([*ways.values()]).T
    assert model.score(X) == pytest.approx(logsumexp([*map(sum, ways.values())]) - logsumexp(priors))
    logs = {own: sum(both) for own, both in ways.items() if n_segments in (None, len(own))}
    assert tuple(model.predict(X, n_segments=n_segments)[0]) == max(logs, key=logs.get)
    total = logsumexp([*logs.values()])
    expected = [
        sum(np.exp(log - total) for own, log in logs.items() if gap in accumulate(own)) for gap in range(1, 8)
    ]
    np.testing.assert_allclose(model.transform(X, n_segments=[n_segments])[0], expected, atol=1e-9)


@pytest.mark.parametrize(
    "letters",
    [
        "bdfgklmnpr",
        "\u0431\u0433\u0434\u0436\u0437\u043b\u043f\u0444",
        "\u10d1\u10d2\u10d3\u10d5\u10d6\u10d7",
    ],
)
def test_it_finds_planted_subjects_in_any_script_by_an_objective_that_rises(letters):
    lengths = [[12, 20, 9, 15], [30, 14]]
    X = [planted(own, seed, letters) for seed, own in enumerate(lengths)]
    model = DiscourseSegmenter()
    assert model.fit_predict(X) == lengths
    assert (np.diff(model.history_["objective"]) >= -1e-9).all()
    assert model.segment_length_ == pytest.approx(100 / 6, rel=0.1)
    assert all(word in "".join(X[1][30:]).lower() for word in model.key_words(X)[1][1])
    assert model.fit(X, [[56], [44]]).segment_length_ == 50


@pytest.mark.parametrize("n_segments", [70, 100, 390, 600])
@pytest.mark.parametrize("has_words", [True, False])
def test_a_band_of_counts_gives_what_all_counts_do(n_segments, has_words, monkeypatch):
    X = [planted([6] * 100) if has_words else [""] * 600]
    model = DiscourseSegmenter(max_sentences=40, language="en").fit(X)
    banded = model.transform(X, n_segments=n_segments)[0]
    assert len(model.predict(X, n_segments=n_segments)[0]) == n_segments
    monkeypatch.setattr(cutting, "NARROWEST_BAND", 600)
    np.testing.assert_allclose(banded, model.transform(X, n_segments=n_segments)[0], atol=1e-6)


def test_memory_grows_with_the_length_and_no_faster():
    model, peaks = DiscourseSegmenter(language="en").fit([planted([5, 5])]), []
    for n in (100, 400):
        X = [planted([10] * n)]
        tracemalloc.start()
        model.transform(X)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < min(4.2 * peaks[0], 42 * 4000 * 500)


def test_limits_hold_and_short_documents_keep_their_rows():
    X = [planted([20, 3, 20]), [], ["One."], ["x" * 999, "y"]]
    model = DiscourseSegmenter(min_characters=150, max_characters=300).fit(X)
    found = model.predict(X)
    assert found[1:] == [[], [1], [1, 1]]
    assert all(150 <= len("".join(X[0][a:b])) <= 300 for a, b in pairwise(accumulate(found[0], initial=0)))
    for n_segments, message in [
        ([2, 0, 1, 2], "Document 0 cannot be cut into 2"),
        ([9, 0, 2, 2], "document 2"),
        ([9], "1 numbers"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(X, n_segments=n_segments)
    with pytest.raises(ValueError, match="for document 0, and not lengths that sum to its 43"):
        model.fit(X, [[4], [], [1], [2]])


def test_sentences_join_up_to_the_text():
    parts = [
        "  Dr. J. Smith\U0001f600 wrote\r\na line. ",
        "A title\n\n",
        "\u4f60\u597d\u3002",
        "Yes!\n",
        "- a\n",
        "- b",
    ]
    assert split_sentences("".join(parts)) == parts
    for text in ("um so then " * 500, "so then\n" * 500, "\u4f60" * 999, " " * 999, "", "\ud800 a"):
        assert "".join(found := split_sentences(text, 50)) == text
        assert all(0 < len(own) <= 50 for own in found)


def test_the_command_writes_offsets_into_the_file_key_words_and_a_plot(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sentences = planted([12, 20, 9])
    (tmp_path / "talk.txt").write_bytes((text := "\r\n".join(sentences)).encode())
    assert main(["passages", "talk.txt", "--plot", "talk.png"]) == 0
    rows = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [row["text"].count(".") for row in rows] == [12, 20, 9]
    assert all(text[row["start"] : row["end"]] == row["text"] and row["probability"] > 0.9 for row in rows)
    assert all(word in row["text"].lower() for row in rows for word in row["key_words"].split())
    assert (tmp_path / "talk.png").read_bytes().startswith(b"\x89PNG")
    (tmp_path / "stop.txt").write_text(best := rows[0]["key_words"].split()[0])
    assert main(["passages", "talk.txt", "--stop-words", "auto", "stop.txt"]) == 0
    assert best not in json.loads(capsys.readouterr().out.splitlines()[0])["key_words"].split()

    (tmp_path / "talks.csv").write_text(f"id,text\na,={''.join(sentences)}\nb,\nc,Short.\n")
    assert main(["passages", "talks.csv", "-k", "2", "-o", "out.csv"]) == 0
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["id"] for row in rows] == ["a", "a", "b", "c"]
    assert not rows[0]["text"].startswith("=")
