from itertools import chain, combinations, pairwise, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fastgibbs import BrownClusters, metrics
from tests.cases import CASES, class_bigram_log_likelihood, planted_sequences, small_sentences
from tests.texts import as_conllu, tagged_sentences

CASE, SENTENCES = CASES["brown-clusters"], small_sentences()


def test_the_running_objective_equals_a_recount_at_every_sweep_and_never_falls_after_burn_in():
    recounts = []
    model = CASE.fit(
        callbacks=lambda m, _: recounts.append(class_bigram_log_likelihood(m.word_classes_, SENTENCES))
    )
    assert any(first == second for words in SENTENCES for first, second in pairwise(words))
    np.testing.assert_allclose(model.history_["objective"], recounts, rtol=1e-12)
    assert np.diff(model.history_["objective"][11:]).min() >= 0
    assert len(set(recounts)) > 5


def test_no_single_move_improves_the_result():
    classes = CASE.fit().word_classes_
    best = class_bigram_log_likelihood(classes, SENTENCES)
    for word, other in product(classes, range(6)):
        assert class_bigram_log_likelihood(classes | {word: other}, SENTENCES) < best + 1e-4


def test_the_tree_is_that_of_the_best_merge_at_each_turn():
    model = CASE.fit(n_components=9)
    paths = model.paths_
    while len(left := sorted(set(paths.values()))) > 1:

        def merged(pair, paths=paths):
            return {word: pair[0][:-1] if path in pair else path for word, path in paths.items()}

        def likelihood(pair, paths=paths):
            return class_bigram_log_likelihood(
                {w: pair[0] if p in pair else p for w, p in paths.items()}, SENTENCES
            )

        best = max(combinations(left, 2), key=likelihood)
        assert best == (best[0][:-1] + "0", best[0][:-1] + "1")
        paths = merged(best)
    assert left == [""]


def test_it_finds_planted_classes_and_scores_them_best():
    # No class is rare, and no two are followed alike.
    transitions = np.array([np.roll([0.05, 0.6, 0.25, 0.05, 0.05], n) for n in range(6)])
    words, states = planted_sequences(400, transitions, np.eye(5).repeat(12, axis=1) / 12, 12)
    models = [BrownClusters(k, random_state=0).fit(words[:300]) for k in (2, 5, 40)]
    assert metrics.one_to_one_accuracy(states, models[1].predict(words)) > 0.98
    assert np.argmax([model.score(words[300:]) for model in models]) == 1
    assert models[1].n_iter_ < 60


def test_the_scores_of_all_sequences_of_one_length_are_a_distribution():
    model = BrownClusters(3, random_state=0).fit([[0, 2, 5, 2], [], [7, 0, 0], [5]])
    assert np.exp(model.score_samples(list(product([0, 2, 5, 7], repeat=3)))).sum() == pytest.approx(1)
    np.testing.assert_equal(model.predict([[1, 99]]), [[model.word_classes_[7]] * 2])


@pytest.mark.parametrize(("n_components", "paths"), [(1, {"0"}), (50, {"0", "1"})])
def test_one_class_and_more_classes_than_words(n_components, paths):
    model = BrownClusters(n_components).fit([["a", "b", "a"]])
    assert (set(model.paths_.values()), model.n_components_) == (paths, len(paths))


def test_the_paths_file_has_every_word_by_class_and_count(tmp_path):
    model = CASE.fit()
    model.write_paths(tmp_path / "paths")
    rows = [line.split("\t") for line in (tmp_path / "paths").read_text().splitlines()]
    tokens = list(chain(*SENTENCES))
    assert {word: (bits, int(n)) for bits, word, n in rows} == {
        w: (model.paths_[w], tokens.count(w)) for w in tokens
    }
    assert rows == sorted(rows, key=lambda row: (row[0], -int(row[2])))
    assert model.top_words(1)[0] == [rows[0][1]]
    with pytest.raises(ValueError, match="tab"):
        BrownClusters().fit([["a\tb"]]).write_paths(tmp_path / "paths")


def test_the_command_writes_paths_and_scores_them(run, refuse):
    sentences, tags = tagged_sentences()
    Path("in.conllu").write_text(as_conllu(sentences, tags))
    Path("in.txt").write_text("\n".join(map(" ".join, sentences)))
    out, err = run("cluster in.conllu -k 4 --save m.fgm")
    assert "many-to-one" in err
    assert len({line.split("\t")[0] for line in out.splitlines()}) == 4
    assert run("cluster in.txt -k 4")[0] == out
    run("cluster in.txt -k 4 -o paths.csv")
    assert pd.read_csv("paths.csv").path.tolist() == [f"b{line.split()[0]}" for line in out.splitlines()]
    assert "classes         4" in run("info m.fgm")[0]
    assert "would overwrite" in refuse("cluster in.txt -o in.txt")
