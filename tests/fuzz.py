"""Coverage-guided fuzzing of the readers and loaders: `python -m tests.fuzz FOLDER [libFuzzer's flags]`.

An input's first byte chooses what reads the rest. It may be refused by a ValueError, or by a MemoryError of
our own. libFuzzer reports anything else, and whatever takes too long or too much memory.
"""

import hashlib
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["fastgibbs"], enable_loader_override=False):
    import fastgibbs._loading
    from fastgibbs import alignment, interop, load_corpus, prepare, readers
    from fastgibbs._io import model_file
    from fastgibbs._reading.notes import Notes
    from fastgibbs._reading.sentence_files import read_tag_dictionary
    from fastgibbs._reading.vocabularies import read_vocabulary
    from fastgibbs._reading.word_lists import read_word_rows
    from fastgibbs._system import memory
    from fastgibbs.cli._parts.forced import read_table
    from fastgibbs.data import corpus_file
    from fastgibbs.data.covariates import read_column, read_times
    from fastgibbs.lattices import Lattice

from tests.cases import CASES
from tests.estimator.test_common import answers
from tests.estimator.test_properties import short

MEMORY = 2 * 10**8  # bytes, past which a job must be refused


def read_covariate(path):
    cells = path.read_text("utf-8").splitlines()
    return read_column("a", cells, len(cells)), read_times(cells, len(cells))


def parse_by_grammar(path):
    model, X = fastgibbs.PCFG.from_string(path.read_text("utf-8")), [list("aab"), ["a"]]
    return answers(model, X), model.predict(X, decoding="marginal"), model.fit(X).to_string()


def learn_trees(path):
    X, _, y = readers.read_trees(path)
    for model in (
        fastgibbs.LatentPCFG(2, n_grammars=1, max_iter=2),
        fastgibbs.TreeSubstitutionGrammar(max_iter=2),
    ):
        answers(model.fit(X, y), X)


def learn_forms(path):
    X, y = zip(*(line.partition("\t")[::2] for line in path.read_text("utf-8").split("\n")), strict=True)
    model = fastgibbs.SemanticParser(max_iter=1).fit(X := [own.split()[:8] for own in X], y)
    return answers(model, X), model.derivations(X), model.lexicon()


def resolve(path):
    documents = fastgibbs.interop.read_corefud(path)
    fastgibbs.interop.write_corefud(path, documents, fastgibbs.Coreference(max_iter=1).fit_predict(documents))


def cut_text(path):
    text = path.read_text("utf-8")
    assert "".join(fastgibbs.split_sentences(text, 9)) == text
    assert (
        list(map("".join, fastgibbs.MorphSegmenter(max_iter=1).fit_predict(words := text.split(" "))))
        == words
    )


_WORD = "\t_\tNOUN\tNN" + "\t_" * 5 + "\n"
_read_words = partial(read_vocabulary, encoding="utf-8", sizes=[2], notes=Notes())
TEXTS = [
    (readers.read_texts, "a.csv", 'Posts\n\nid;text\n1;"tea, and\n""milk"""\n2;a car\n'),
    (readers.read_texts, "a.tsv", "id\ttext\n1\ttea and milk\n2\ta car\n"),
    (readers.read_texts, "a.jsonl", '{"id": 1, "text": "tea"}\n{"id": "b", "text": null}\n'),
    (readers.read_texts, "a.json", '{"data": [{"id": 1, "text": ["tea"]}, {"text": null}]}'),
    (readers.read_texts, "a.txt", '"n" "text"\n"a" 1 "tea \\"x\\""\n'),
    (readers.read_sentences, "a.csv", "sentence_id,word,tag\n1,tea,N\n1,is,V\n2,milk,N\n"),
    (readers.read_sentences, "a.csv", "tokens,tags\n\"['a', 'b']\",N V\n"),
    (readers.read_sentences, "a.txt", "-DOCSTART- -X- O\n\n# id = 1\n1 tea N O\n2 is V O\n\n1 milk N O\n"),
    (_read_words, "a.txt", "2\n1\ttea\t1\n0\tmilk\t2\n"),
    (_read_words, "a.csv", '"","x"\n"1","tea"\n"2","milk"\n'),
    (readers.read_texts, "a.txt", "tea and milk\r\n\r\na café\n"),
    (readers.read_texts, "a.conllu", f"# newdoc id = a\n1\ttea{_WORD}\n1-2\tdu{_WORD}1\tde{_WORD}"),
    (readers.read_counts, "a.ldac", "2 0:1 7:3\n0\n1 2:1.5\n"),
    (readers.read_counts, "docword.a.txt", "2\n3\n2\n1 1 4\n2 3 1\n"),
    (readers.read_counts, "a.mtx", "%%MatrixMarket matrix coordinate real general\n2 3 2\n1 1 4\n2 3 1\n"),
    (readers.read_counts, "a.mtx", "%%MatrixMarket matrix array integer symmetric\n2 2\n1\n4\n0\n"),
    (readers.read_sentences, "a.tsv", "word\ttag\ntea\tN\nis\tV\n\nmilk\t_\n"),
    (readers.read_sentences, "a.conllu", f"# text\n1\ttea{_WORD}2\tis{_WORD}\n1\tmilk{_WORD}"),
    (readers.read_sentences, "a.txt", "tea is hot\n\nmilk\n"),
    (partial(read_tag_dictionary, encoding="utf-8"), "a.tsv", "tea\tN V\nis\tV\n"),
    (read_covariate, "a", "1 March 2020\n2020-03-04T10:00+01:00\n\n25/3/21\n2020Q1\n3.2020"),
    (read_covariate, "a", "1990\n 2000.5\n"),
    (lambda path: Lattice.from_openfst(path).n_best(3), "a", "3 1 a 0.5\n3 1 b Infinity\n1 2 c\n2 0.25\n"),
    (readers.read_trees, "a.mrg", "*x*\n( (S (NP-SBJ (-NONE- *) (N a))\n (V b)))\n(T c)\n"),
    (readers.read_dependencies, "a.conllu", "1\ttea\t_\tN\tN\t_\t0\troot\t_\t_\n"),
    (parse_by_grammar, "a", "%start S\nS -> S X 'b' [0.4] | X [.6]  # c\nX -> 'a' | \\\n S\n"),
    (learn_trees, "a.mrg", "(R (S (X (N a)) (V b) (N a)))\n(R (N c))\n"),
    (learn_forms, "a", "a b x\tf(g(x), h(a, b, c))\nb y\tf(g(y), _)"),
    (learn_forms, "a", "a b x\t(lambda $0:e (and (f $0 x:s) (g $0) ($0 y)))\ny\ty:s"),
    (resolve, "a", f"# newdoc\n1\ta{_WORD[:-2]}Entity=(e1[1/2]-x-1(e2)\n2\the{_WORD[:-2]}Entity=e1[1/2])\n"),
    (cut_text, "a", "Dr. Lé's co-op.\r\n\nIt is, so"),
    (
        partial(read_word_rows, encoding="utf-8", notes=Notes(), width=2, what=""),
        "a.csv",
        "T\nsource;n;target\na;1;b\n",
    ),
    (partial(read_table, encoding="utf-8"), "a", "<eps>\ta\t-0.5\n"),
    (alignment.read_bitext, "a", "the tea ||| le thé\n\n ||| lait\n"),
    (alignment.read_links, "a", "0-0 1p2\n\n3?1 2-2\n"),
    (interop.read_mallet_state, "a", "#alpha : 0.1 0.2 \n#beta : 0.01\n0 NA 0 0 tea 1\n2 NA 0 1 car 0\n"),
]


def read_file(read, name, content):
    (path := Path(SCRATCH.name, name)).write_bytes(content)
    return read(path)


def read_sealed(read, content):
    """With a right checksum."""
    return read_file(read, "sealed", content + hashlib.sha256(content).digest())


def use_model(case, path):
    model = fastgibbs.load(path, warm_start=True, checkpoint=None, verbose=False, callbacks=lambda *_: True)
    answers(model, [*case.items()[:2], case.unseen_item])
    case.train(model.set_params(max_iter=model.n_iter_ + 1), case.items()[:4])


def use_corpus(case, path):
    corpus = load_corpus(path)
    assert len(list(corpus)) == len(corpus.ids)
    repr((corpus, corpus.words, corpus.tags, corpus.other_columns))
    short(case).fit(corpus).predict(corpus[::2])


def targets():
    """Each function of an input, and one that it takes."""
    for read, name, text in TEXTS:
        yield partial(read_file, read, name), text.encode()
    path = Path(SCRATCH.name, "seed")
    for case in CASES.values():
        if (case.params.get("n_components") or 0) < 10:
            case.train(short(case), case.items()[:4]).save(path)
            yield partial(read_sealed, partial(use_model, case)), path.read_bytes()[:-32]
    for name, items in [("lda", [[1, 0, 2], [0, 3, 1]]), ("lda", None), ("hmm-em", None), ("ibm1-em", None)]:
        case = CASES[name]
        prepare(items or case.items()[1:4], path, kind=case.model._kind_of_items)
        yield partial(read_sealed, partial(use_corpus, case)), path.read_bytes()[:-32]


def try_input(reads, data):
    try:
        if data and data[0] < len(reads):
            reads[data[0]](data[1:])
    except ValueError:
        pass
    except MemoryError as error:
        if "needs about" not in str(error):
            raise


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for module in (memory, model_file, corpus_file):
        module.machine_memory = lambda: MEMORY
    with (SCRATCH := tempfile.TemporaryDirectory()):
        reads, seeds = zip(*targets(), strict=True)
        for number, (read, seed) in enumerate(zip(reads, seeds, strict=True)):
            read(seed)
            Path(sys.argv[1], f"seed-{number}").write_bytes(bytes([number]) + seed)
        atheris.Setup(sys.argv, partial(try_input, reads))
        atheris.Fuzz()
