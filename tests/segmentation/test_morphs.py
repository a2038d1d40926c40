import numpy as np
import pytest

import fastgibbs
from fastgibbs import MorphSegmenter
from fastgibbs.cli import main
from fastgibbs.data.corpus import Corpus, running_sum
from fastgibbs.metrics import boundary_f_score
from fastgibbs.segmentation.morphs.evidence import Beginnings, Gaps

SUFFIXES = ["", "ler", "den", "im", "siz"]


def planted(n_stems, seed=0):
    rng = np.random.default_rng(seed)
    stems = [
        "".join(rng.choice(list(own)) for own in ("bkptvg", "aou", "bkptvgnh", "aou", "kptvg"))
        for _ in range(n_stems)
    ]
    return [[stem, suffix][: 1 + bool(suffix)] for stem in stems for suffix in SUFFIXES if rng.random() < 0.8]


def joined(morphs):
    return list(map("".join, morphs))


@pytest.fixture(scope="module")
def model():
    return MorphSegmenter(random_state=0).fit(joined(planted(150)))


def test_it_finds_planted_suffixes_in_unseen_words_too(model):
    for gold in (planted(150), planted(30, 1)):
        assert boundary_f_score(gold, model.predict(joined(gold))) > 0.75


def test_counts_order_repeats_case_and_script_change_nothing(model):
    words, cyrillic = joined(planted(150)), {letter: letter + 0x3CF for letter in range(97, 123)}
    expected = model.transform(words)
    for X in (dict.fromkeys(words, 7), words[::-1] * 2, [word.title() for word in words]):
        np.testing.assert_equal(MorphSegmenter(random_state=0).fit(X).transform(words), expected)
    others = [word.translate(cyrillic).replace("\u0439", "\u0438\u0306") for word in words]
    assert [len(own) for own in MorphSegmenter(random_state=0).fit_predict(others)] == [
        len(own) for own in model.predict(words)
    ]


def test_marks_are_morphs_and_an_accent_stays_with_its_letter(model):
    words = ["Ko-op", "baker's", "l'hom", "e\u0301e\u0301", "a b", ""]
    found = model.set_params(threshold=0.999).predict(words)
    assert found == [["Ko", "-", "op"], ["baker", "'s"], ["l'", "hom"], [words[3]], ["a", " ", "b"], []]
    assert model.set_params(threshold=0).predict(words[3:4]) == [["e\u0301"] * 2]
    model.set_params(threshold=0.4)


def test_a_few_segmented_words_teach_another_convention(tmp_path):
    def finer(morphs):
        return [
            [part for morph in own for part in {"ler": ["l", "er"]}.get(morph, [morph])] for own in morphs
        ]

    gold, known = finer(planted(150)), finer(planted(12, 2))
    scores = []
    for y in (None, dict(zip(joined(known), known, strict=True))):
        MorphSegmenter(random_state=0).fit(joined(gold), y).save(tmp_path / "m")
        scores.append(
            boundary_f_score(gold, (loaded := fastgibbs.load(tmp_path / "m")).predict(joined(gold)))
        )
    assert scores[1] > max(scores[0] + 0.03, 0.95)
    assert loaded.predict(joined(known)) == known


def test_statistics_equal_a_count_with_the_word_in_the_list():
    def gaps(words):
        return Gaps(
            Corpus(
                np.array([*map(ord, "".join(words))], np.int32),
                running_sum(np.array([*map(len, words)])),
                128,
            )
        )

    words = ["read", "reads", "reader", "ready", "red", "rereads", "ads"]
    for word in ("reads", "reading"):
        _, entropies, _, log_counts, *_ = Beginnings(gaps(words)).statistics(gaps([word]))
        for n in range(1, len(word)):
            nexts = [own[n : n + 1] for own in {*words, word} if own.startswith(word[:n])]
            assert log_counts[n - 1] == pytest.approx(np.log(len(nexts)))
            assert entropies[n - 1] == pytest.approx(
                -np.mean([np.log(nexts.count(own) / len(nexts)) for own in nexts])
            )


def test_bad_input_is_named(model):
    with pytest.raises(ValueError, match=r"\['wa', 'ked'\] for the word 'walked'"):
        MorphSegmenter().fit(["walked"], [["wa", "ked"]])
    with pytest.raises(ValueError, match="each of the 2 words"):
        MorphSegmenter().fit(["a", "b"], [None])
    with pytest.raises(ValueError, match="no word to learn from"):
        MorphSegmenter().fit(["", " "])
    with pytest.warns(UserWarning, match="left whole.*word 1 of X"):
        assert model.predict(["a", "ab" * 5000])[1] == ["ab" * 5000]


@pytest.mark.parametrize(
    ("name", "top", "row"),
    [
        ("a.txt", "", "{}"),
        ("a.tsv", "", "{}\t3"),
        ("a.txt", "", "   12 {}"),
        ("a.csv", "My words\n\nWord;Count\n", "{};3"),
        ("a.txt", "", "{},3"),
    ],
)
def test_the_command_reads_lists_as_people_save_them(name, top, row, model, tmp_path, capsys):
    words = joined(planted(150))
    (tmp_path / name).write_text(top + "\n".join(map(row.format, words)))
    assert main(["segment", "--morphs", str(tmp_path / name)]) == 0
    expected = [f"{word}\t{' '.join(own)}" for word, own in zip(words, model.predict(words), strict=True)]
    assert capsys.readouterr().out.splitlines() == expected


def test_the_command_learns_from_examples_saves_and_scores(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gold.tsv").write_text("\n".join(f"{''.join(own)}\t{' '.join(own)}" for own in planted(20)))
    assert (
        main(
            ["segment", "--morphs", "gold.tsv", "--examples", "gold.tsv", "--save", "m.fgm", "-o", "out.tsv"]
        )
        == 0
    )
    assert main(["segment", "--morphs", "gold.tsv", "--load", "m.fgm", "--gold"]) == 0
    assert "boundary F 1.0000" in capsys.readouterr().err
    (tmp_path / "gold.tsv").write_text("talked\ttalk ed\nwent\tgo ed\n")
    assert main(["segment", "--morphs", "gold.tsv", "--gold"]) == 1
    assert "Line 2 of gold.tsv" in capsys.readouterr().err
