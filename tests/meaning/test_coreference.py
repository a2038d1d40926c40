from itertools import product

import numpy as np
import pytest
from scipy.special import softmax

from fastgibbs import Coreference
from fastgibbs._training.workers import Workers
from fastgibbs.interop import read_corefud, write_corefud
from fastgibbs.meaning.coreference import model as coreference
from fastgibbs.meaning.coreference.model import TYPE_PRIOR, entities_of
from fastgibbs.metrics import b_cubed_f_score
from tests.meaning.test_senses_and_sentiment import log_polya
from tests.misfit import misfit
from tests.planted_meaning import planted_stories


def story(*words):
    kinds = ["pronoun" if word in ("he", "she", "they", "you") else "noun" for word in words]
    return {
        "sentences": [[word] for word in words],
        "mentions": [
            {"sentence": n, "start": 0, "end": 1, "head": 0, "kind": kind} for n, kind in enumerate(kinds)
        ],
    }


def test_the_sampler_matches_the_enumerated_posterior(monkeypatch):
    monkeypatch.setattr(
        coreference, "USUAL_WEIGHTS", coreference.USUAL_WEIGHTS / 4
    )  # so that every state is seen
    monkeypatch.setattr(coreference, "SIGN_PRIOR", 0.5)
    X = [story("cook", "he", "judge", "cook", "judge")]
    model = Coreference(max_iter=4, random_state=0).fit(X)
    documents = model._read_training(X, None, Workers(1))[1]
    every, logs = np.array(list(product(*map(range, range(1, 6))))), []
    for links in every:
        entities, weights = entities_of(links), []
        for own in product(range(4), repeat=len(firsts := np.unique(entities))):
            types = np.array(own)[np.searchsorted(firsts, entities)]
            counts = np.eye(4)[types].T @ np.array(
                [[1, 0], [0, 0], [0, 1], [1, 0], [0, 1]]
            )  # of the heads, and of their endings
            weights.append(
                [
                    np.log(TYPE_PRIOR[list(own)]).sum()
                    + documents.fits[range(5), types].sum()
                    + n * log_polya(counts, 0.5)
                    for n in (2, 0)
                ]
            )
        logs.append(
            np.logaddexp.reduce(weights)
            + np.log(documents.chances[documents.links.starts[:-1] + links]).sum()
        )
    samples = [np.arange(5, dtype=np.int32) - own["assignments"] for own in model._sample_more(X, 5000, 3)[1]]
    right, wrong = softmax(logs, axis=0).T
    assert misfit(samples, every, right) < 1 < misfit(samples, every, wrong)


def test_it_finds_planted_entities_in_any_order_of_the_mentions():
    X, y = planted_stories(10, 12)
    found = (model := Coreference(random_state=0)).fit_predict(X)
    assert b_cubed_f_score(y, found) > 0.95
    assert [
        own[::-1] for own in model.predict([own | {"mentions": own["mentions"][::-1]} for own in X])
    ] == found
    np.testing.assert_allclose(model.transform(X)[0].sum(axis=1), 1)


def test_an_entitys_type_keeps_a_later_pronoun_away():
    X = [story("cook", "he", "he", "cook", "she")]
    with_types, without = (
        Coreference(use_types=own, random_state=0).fit_transform(X)[0][4, 3] for own in (True, False)
    )
    assert with_types < without - 0.05


def test_true_entities_teach_another_convention():
    """Here no two mentions are of one entity."""
    X, _ = planted_stories(20, 6)
    y = [range(12)] * 15 + [None] * 5
    assert Coreference(random_state=0).fit(X, y).predict(X[15:]) == [[*range(12)]] * 5


def test_b_cubed():
    assert b_cubed_f_score([[0, 0, 0, 1], ["a"]], [[5, 5, 6, 6], [5]]) == pytest.approx(2 / (5 / 4 + 15 / 11))


@pytest.mark.parametrize(
    "change", [{"end": 2}, {"sentence": 9}, {"head": 1}, {"start": -1}, {"kind": "PROPN"}, {"head": None}]
)
def test_a_wrong_mention_is_named(change):
    (wrong := story("a", "b"))["mentions"][1] |= change
    with pytest.raises(ValueError, match="Mention 1 of document 1 is"):
        Coreference().fit([story("a"), wrong])


FILE = """# newdoc id = a
# global.Entity = eid-etype-head-other
# text = Ihr Hund bellt zum Spaß laut
1 Ihr _ DET _ Gender[psor]=Fem|Person=3 2 det _ Entity=(e1-animal-2(e2-person-1)
2 Hund _ NOUN _ Gender=Masc 3 nsubj _ Bridge=e2<e1|Entity=e1)|SpaceAfter=No
3 bellt _ VERB _ _ 0 root _ Entity=(e3[1/2]-event-1)
3.1 _ _ PRON _ Gender=Masc _ _ 3:nsubj Entity=(e1-animal-1)
4-5 zum _ _ _ _ _ _ _ _
4 zu _ ADP _ _ 3 case _ _
5 dem _ DET _ _ 3 det _ Entity=(e3[2/2]-event-1
6 laut _ ADJ _ _ 3 advmod _ Entity=e3[2/2])

# newdoc id = b
1 Eva _ PROPN _ _ 0 root _ Entity=(e9-person)
"""
COREFUD = "".join(line if line[0] == "#" else line.replace(" ", "\t") for line in FILE.splitlines(True))


def test_corefud_is_read_and_written_whole(tmp_path):
    (path := tmp_path / "a.conllu").write_text(COREFUD, "utf-8")
    documents = read_corefud(path)
    rows = [
        [(own["start"], own["end"], own["head"], own["kind"], own["entity"]) for own in document["mentions"]]
        for document in documents
    ]
    assert rows == [
        [
            (0, 2, 1, "noun", "e1"),
            (0, 1, 0, "pronoun", "e2"),
            (2, 7, 2, "noun", "e3"),
            (3, 4, 3, "pronoun", "e1"),
        ],
        [(0, 1, 0, "name", "e9")],
    ]
    write_corefud(path, documents, [[0, 1, 2, 0], [0]])
    assert [own["mentions"] for own in read_corefud(path)] == [
        documents[0]["mentions"],
        [documents[1]["mentions"][0] | {"entity": "e4"}],
    ]
    assert "Entity=e1)|SpaceAfter=No\n3\tbellt" in (text := path.read_text("utf-8"))
    assert "# text = Ihr Hund" in text
    assert "4-5\tzum" in text
    X, y = planted_stories(2, 3)
    write_corefud(path, X, y)
    assert (
        b_cubed_f_score(
            y, [[own["entity"] for own in document["mentions"]] for document in read_corefud(path)]
        )
        == 1
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("=e1)", "=e7)", "Line 5 .* not opened"),
        ("Entity=e1)", "_", "Line 4 .* does not end"),
        ("\troot", "", "Line 6 .* ten"),
        ("Entity", "Other", "no mention"),
    ],
)
def test_a_faulty_file_is_refused_by_its_line(old, new, message, tmp_path):
    (path := tmp_path / "a.conllu").write_text(COREFUD.replace(old, new), "utf-8")
    with pytest.raises(ValueError, match=message):
        read_corefud(path)
