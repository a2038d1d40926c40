"""The table of (model, method) pairs that the common suite runs on, and the data that tests share."""

import copy
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pytest
from scipy.sparse import issparse
from scipy.special import gammaln, logsumexp

from fastgibbs import (
    CRF,
    HDP,
    IBM1,
    LDA,
    PCFG,
    PLSI,
    AdaptorGrammar,
    AuthorTopic,
    BayesianHMM,
    BayesianMLPClassifier,
    BayesianMLPRegressor,
    BrownClusters,
    CategoricalHMM,
    CommentLDA,
    Coreference,
    CorrelatedTopics,
    DependencyGrammar,
    DiscourseSegmenter,
    DynamicTopics,
    EmbeddedTopics,
    FeatureHMM,
    GaussianHMM,
    HiddenCRF,
    HMMAligner,
    InfiniteHMM,
    LabeledLDA,
    LatentPCFG,
    LinkLDA,
    MorphSegmenter,
    PairMatcher,
    PhraseAligner,
    PoissonHMM,
    SemanticParser,
    SentimentTopics,
    StructuralTopics,
    SupervisedLDA,
    SupervisedLDAClassifier,
    TreeSubstitutionGrammar,
    UnigramMixture,
    WordSegmenter,
    WordSenses,
)
from fastgibbs.data.spelling import Spelling
from tests.planted_meaning import (
    LEXICON,
    planted_questions,
    planted_reviews,
    planted_stories,
    planted_uses,
    toy_form,
)
from tests.planted_trees import some_tree
from tests.reference import hmm as hmm_reference
from tests.reference import ibm1 as ibm1_reference
from tests.reference import lda as lda_reference
from tests.reference import unigram_mixture as mixture_reference

VERBS = ("transform", "predict", "score_samples")


def planted_corpus(n_documents, n_words, alpha, beta, length, seed=0):
    """Counts drawn from LDA with a topic for each entry of `alpha`; and the topics and mixtures."""
    rng = np.random.default_rng(seed)
    topics = rng.dirichlet(np.full(n_words, beta), len(alpha))
    mixtures = rng.dirichlet(alpha, n_documents)
    return rng.multinomial(rng.poisson(length, n_documents), mixtures @ topics), topics, mixtures


def as_tokens(counts):
    """Names that sort as the columns do."""
    return [[f"w{word:04}" for word in np.repeat(np.arange(len(row)), row)] for row in counts]


@cache
def _small_counts():
    counts = planted_corpus(60, 40, [0.3] * 4, 0.2, 30)[0]
    counts[0] += 1  # every word occurs
    return counts


def small_counts():
    return _small_counts().copy()


def small_documents():
    return as_tokens(small_counts())


def short_documents():
    """Too short to be sure of their topics, so that a mixture's samplers move."""
    return [document[::8] if number else document for number, document in enumerate(small_documents())]


def as_counts(model, documents):
    counts = np.zeros((len(documents), len(model.vocabulary_)), int)
    for row, document in zip(counts, documents, strict=True):
        np.add.at(row, [model.vocabulary_[token] for token in document], 1)
    return counts


def recount_lda(model, documents):
    arguments = (
        as_counts(model, documents),
        model.assignments_,
        model.n_components,
        model.doc_topic_prior_,
        model.topic_word_prior_,
    )
    doc_topic, topic_word = lda_reference.posterior_means(*arguments)
    return {
        "doc_topic_": doc_topic,
        "topic_word_": topic_word,
        "components_": lda_reference.count_tables(*arguments[:3])[1] + model.topic_word_prior_,
    }, lda_reference.log_joint(*arguments)


def recount_mixture(model, documents):
    """For the methods that keep an assignment."""
    counts, priors = as_counts(model, documents), (model.doc_topic_prior_, model.topic_word_prior_)
    weights, topic_word = mixture_reference.posterior_means(counts, model.assignments_, *priors)
    objective = mixture_reference.log_joint(counts, model.assignments_, *priors)
    if model.inference in ("stochastic_em", "viterbi"):
        logs = mixture_reference.log_joints(counts, weights, topic_word)
        by_document = logs.max(axis=1) if model.inference == "viterbi" else logsumexp(logs, axis=1)
        objective = by_document.sum() + priors[0] @ np.log(weights) + (priors[1] * np.log(topic_word)).sum()
    memberships = np.eye(len(weights))[model.assignments_]
    return {"weights_": weights, "topic_word_": topic_word, "doc_topic_": memberships}, objective


def planted_sequences(n_sequences, transitions, emissions, length, seed=0):
    """Words and states drawn from an HMM of order 1, whose last row of transitions is the start."""
    rng = np.random.default_rng(seed)
    lengths = rng.poisson(length, n_sequences)
    states, words = np.empty((2, n_sequences, lengths.max()), int)
    for t in range(lengths.max()):
        rows = transitions[states[:, t - 1] if t else [-1] * n_sequences]
        states[:, t] = rng.multinomial(1, rows).argmax(axis=1)
        words[:, t] = rng.multinomial(1, emissions[states[:, t]]).argmax(axis=1)
    return [[row[:n] for row, n in zip(table, lengths, strict=True)] for table in (words, states)]


@cache
def _small_sequences():
    rng = np.random.default_rng(0)
    tables = rng.dirichlet([0.5] * 4, 5), rng.dirichlet([0.2] * 40, 4)
    return [np.arange(40), *planted_sequences(59, *tables, 12)[0]]  # every word occurs


def small_sentences():
    return [[f"w{word:04}" for word in words] for words in _small_sequences()]


def as_numbers(model, sentences):
    return [[model.vocabulary_[token] for token in sentence] for sentence in sentences]


def recount_hmm(model, sentences):
    """For the methods that keep a path."""
    sequences, shape = as_numbers(model, sentences), model.emissionprob_.shape
    counts = hmm_reference.count_tables(sequences, model.assignments_, *shape, model.order)
    tags = [(model.tag_dictionary or {}).get(word, model.states_) for word in model.vocabulary_]
    priors = (
        model.transition_prior_,
        model.emission_prior_ * np.array([np.isin(model.states_, list(t)) for t in tags]).T,
    )
    transitions, emissions = hmm_reference.posterior_means(counts, *priors)
    objective = hmm_reference.log_joint(counts, *priors)
    if model.inference == "type":
        is_used = counts[1].any(axis=1)
        transitions, emissions = transitions * is_used, counts[1] + ~is_used[:, None]
        transitions, emissions = (
            table / table.sum(axis=-1, keepdims=True) for table in (transitions, emissions)
        )
    if model.features:
        spelling = Spelling.of(list(model.vocabulary_))
        objective += hmm_reference.spelling_log_likelihood(spelling, counts[1].argmax(axis=0), shape[0])
    if model.inference in ("stochastic_em", "viterbi"):
        objective = point_objective(model, sentences)
    tables = {"transmat_": transitions if model.order == 2 else transitions[:-1], "emissionprob_": emissions}
    return tables | {"startprob_": transitions[(-1,) * model.order]}, objective


def point_objective(model, sentences):
    transitions, emissions = hmm_reference.parameters_of(model)
    score = (
        hmm_reference.best_log_weight
        if model.inference == "viterbi"
        else lambda *a: hmm_reference.forward_backward(*a)[0]
    )
    return (
        sum(score(words, transitions, emissions) for words in as_numbers(model, sentences))
        + (model.transition_prior_ * np.log(transitions)).sum()
        + (model.emission_prior_ * np.log(emissions)).sum()
    )


def recount_hdp(model, documents):
    arguments = as_counts(model, documents), model.assignments_, model.n_components_
    priors = model.doc_topic_prior_, model.topic_word_prior_
    doc_topic, topic_word = lda_reference.posterior_means(*arguments, *priors)
    # The log joint's prior sum has the topics not in use too.
    lengths = np.array(list(map(len, documents)))
    sums = np.array([[priors[0].sum()], [model.doc_concentration_]])
    shown, whole = (gammaln(sums + lengths) - gammaln(sums)).sum(axis=1)
    objective = lda_reference.log_joint(*arguments, *priors) + shown - whole
    return {"doc_topic_": doc_topic, "topic_word_": topic_word}, objective


def class_bigram_log_likelihood(word_classes, sentences):
    paths = [[None, *map(word_classes.get, words), None] for words in sentences if len(words)]
    pairs, words = Counter(pair for path in paths for pair in pairwise(path)), Counter(chain(*sentences))
    sizes = Counter(label for path in paths for label in path[1:])
    return sum(n * np.log(n / sizes[before]) for (before, _), n in pairs.items()) + sum(
        n * np.log(n / sizes[word_classes[word]]) for word, n in words.items()
    )


def recount_clusters(model, sentences):
    return {}, class_bigram_log_likelihood(model.word_classes_, sentences)


def planted_utterances(n_utterances, seed=0):
    """Lists of words, of which the later are the rarer."""
    rng, words = np.random.default_rng(seed), ["ta", "kiro", "mun", "sel", "a", "potik", "ure", "lomas", "ni"]
    chances = 1 / np.arange(2, len(words) + 2)
    return [
        rng.choice(words, n, p=chances / chances.sum()).tolist() for n in rng.integers(1, 6, n_utterances)
    ]


def small_utterances():
    """With noise, so that a sampler moves; and one that is longer than a block."""
    noise = np.random.default_rng(0).choice(list("aikmnot"), (60, 3))
    texts = ["".join([*words, *more]) for words, more in zip(planted_utterances(60), noise, strict=True)]
    return ["".join(texts[:20]), *texts]


def planted_pairs(n_pairs, length, n_words=30, seed=0):
    """Word-for-word translations with neighbours swapped and particles added; and their links. The source's
    words are like "blwa" and "blwana", and the target's share no prefix with them."""
    rng = np.random.default_rng(seed)
    chances = 1 / np.arange(3, n_words + 3)
    pairs, all_links = [], []
    for n_tokens in rng.poisson(length - 1, n_pairs) + 1:
        words = rng.choice(n_words, n_tokens, p=chances / chances.sum())
        order = np.argsort(np.arange(n_tokens) + rng.uniform(0, 1.6, n_tokens))
        stems = [f"{chr(97 + word % 26)}{chr(97 + word // 26)}" for word in words]
        target, links = [], []
        for i in order.tolist():
            target += ["PARTICLE"] * (rng.random() < 0.1)
            links.append((i, len(target)))
            target.append(f"{stems[i]}zu")
        pairs.append(([f"{stem}wa{'na' * (rng.random() < 0.3)}" for stem in stems], target))
        all_links.append(sorted(links))
    return pairs, all_links


@cache
def _small_pairs():
    return planted_pairs(60, 9)[0]


def small_pairs():
    return copy.deepcopy(_small_pairs())


def dense_table(model):
    """The translation probabilities of the words that met, with the null word's last."""
    table = np.zeros((len(model.source_vocabulary_) + 1, len(model.target_vocabulary_)))
    for row, word in enumerate([*model.source_vocabulary_, None]):
        for target, probability in model.translations(word, table.shape[1]):
            table[row, model.target_vocabulary_[target]] = probability
    return table


def recount_ibm1(model, pairs):
    pairs, shape = ibm1_reference.numbered(pairs)
    prior = np.broadcast_to(model.translation_prior_, shape)
    positions = {"tension": model.tension_, "null_probability": 0.08 if model.diagonal else None}
    counts = ibm1_reference.count_links(pairs, model.assignments_, shape, **positions)[0]
    have_met = ibm1_reference.expected_counts(pairs, np.ones(shape)) > 0
    table = ibm1_reference.normalize(counts + prior) * have_met
    return {dense_table: table}, ibm1_reference.log_joint(pairs, model.assignments_, prior, **positions)


_FITS = {}


@dataclass
class Case:
    model: type
    params: dict[str, Any]
    items: Callable[[], list] = small_documents
    empty_item: Any = field(default_factory=list)
    unseen_item: Any = field(default_factory=lambda: ["never", "seen", "w0003"])
    # From the last state alone: the fitted tables by name or getter, and the objective; or None.
    recount: Callable | None = recount_lda
    samples_posterior: bool = True
    is_random: bool = True
    side: Callable[[list], dict] = lambda items: {}
    prepares: bool = True  # whether it can read a prepared corpus
    spreads: bool = True  # False if no method of its model can be spread over a cluster

    def make(self, **params):
        n_blocks = (
            6
            if self.params.get("inference", "collapsed") == "collapsed" and self.model is not FeatureHMM
            else 1
        )
        schedule = {"max_iter": 27, "burn_in": 12, "thin": 2, "n_blocks": n_blocks, "random_state": 0}
        taken = {name: value for name, value in schedule.items() if self.has(name)}
        return self.model(**(taken | self.params | params))

    @property
    def reads_text(self):
        return self.items not in (small_series, small_rows)

    def has(self, parameter):
        return parameter in self.model().get_params()

    def fit(self, **params):
        return self.train(self.make(**params))

    def trained(self):
        """A copy of one `fit()`, which saves the tests of other things from training again and again."""
        if id(self) not in _FITS:
            _FITS[id(self)] = self, self.fit()
        return copy.deepcopy(_FITS[id(self)][1])

    def train(self, model, items=None):
        items = self.items() if items is None else items
        return model.fit(items, **self.side(items))


def side_data(model, documents):
    """Made from each document's length. Some have none."""
    lists = [[f"n{(len(words) + 5 * n) % 11}" for n in range(len(words) % 4)] for words in documents]
    lengths = np.array(list(map(len, documents)))
    times = np.where(lengths % 9, lengths, np.nan)
    angles = np.add.outer(np.arange(len(lengths)), np.arange(20))  # points on a ring, so that clusters touch
    return {
        StructuralTopics: {"covariates": {"side": ["ab"[n % 2] for n in range(len(lengths))], "time": times}},
        DynamicTopics: {"times": times},
        LabeledLDA: {
            "y": [names if len(words) % 7 else None for words, names in zip(documents, lists, strict=True)]
        },
        EmbeddedTopics: {"embeddings": np.sin(angles) * (lengths % 9 > 0)[:, None]},
        SupervisedLDA: {"y": [len(words) / 3 if len(words) % 4 else None for words in documents]},
        SupervisedLDAClassifier: {"y": [names[0] if names else None for names in lists]},
        AuthorTopic: {"authors": lists},
        LinkLDA: {"links": lists},
        CommentLDA: {
            "comments": [[words[::3]] * len(names) for words, names in zip(documents, lists, strict=True)],
            "commenters": lists,
        },
    }.get(model, {})


def extension_case(model, inference="collapsed", n_components=4, **params):
    params = {"n_components": n_components, "inference": inference, "tol": 0, **params}
    is_sampler = inference == "collapsed"
    return Case(model, params, recount=None, samples_posterior=is_sampler, side=partial(side_data, model))


def optimiser_case(model, inference, n_components=5, **params):
    params = {"n_components": n_components, "inference": inference, "tol": 0, **params}
    return Case(model, params, recount=None, samples_posterior=False)


def mixture_case(inference, n_components=4, **params):
    return Case(
        UnigramMixture,
        {"n_components": n_components, "inference": inference, "tol": 0, **params},
        short_documents,
        recount=None if inference in ("em", "online", "variational") else recount_mixture,
        samples_posterior=inference in ("collapsed", "uncollapsed"),
    )


def small_series():
    """Whole numbers, which suit every kind of emissions. Some are missing."""
    rows = ([[int(word[1:]) % 5, int(word[1:]) // 14] for word in words] for words in small_sentences())
    return [
        [[np.nan if n % 11 == 3 else x, np.nan if n % 6 == 3 else y] for n, (x, y) in enumerate(own)]
        for own in rows
    ]


def series_case(model, inference, **params):
    params = {"n_components": 4, "inference": inference, "tol": 0, **params}
    return Case(
        model,
        params,
        small_series,
        unseen_item=[[4, np.nan]],
        recount=None,
        samples_posterior=inference == "uncollapsed",
    )


def token_labels(sentences):
    return {"y": [["abc"[(n + len(words)) % 5 % 3] for n in range(len(words))] for words in sentences]}


def some_token_labels(sentences):
    return {
        "y": [
            [{"a": "a", "b": {"b", "d"}}.get(label) for label in own] for own in token_labels(sentences)["y"]
        ]
    }


def crf_case(model, side, **params):
    is_random = model is HiddenCRF or "n_hidden" in params
    params = {"tol": 0, "min_count": 8, "l2_penalty": 5.0, **params}
    return Case(
        model, params, small_sentences, recount=None, samples_posterior=False, is_random=is_random, side=side
    )


def hmm_case(inference, n_components=4, **params):
    return Case(
        BayesianHMM,
        {"n_components": n_components, "inference": inference, "tol": 0, **params},
        small_sentences,
        recount=None if inference in ("em", "online", "variational") else recount_hmm,
        samples_posterior=inference in ("collapsed", "uncollapsed", "type"),
    )


def sequence_case(model, n_components=4, recount=None, **params):
    params = {"n_components": n_components, "tol": 0, **params}
    return Case(model, params, small_sentences, recount=recount, samples_posterior=model is InfiniteHMM)


def small_phrases():
    """Short, as a chart's time grows with the cube of their length."""
    return [words[: 3 + number % 7] for number, words in enumerate(small_sentences())]


def trees_of(sentences):
    return {"y": list(map(some_tree, sentences))}


def grammar_case(model, side=lambda items: {}, is_random=True, **params):
    """A PCFG's draws are trees, and no assignments."""
    samples = model is TreeSubstitutionGrammar
    params = {PCFG: {"tol": 0, "n_trials": 1}, DependencyGrammar: {"tol": 0}}.get(model, {}) | params
    return Case(
        model, params, small_phrases, recount=None, samples_posterior=samples, is_random=is_random, side=side
    )


def segmenter_case(**params):
    return Case(WordSegmenter, params, small_utterances, "", "never seen: ta\u0301kiro", recount=None)


def small_words():
    stems = ["talk", "jump", "Mark", "kick", "look", "pull", "wash", "lift", "rain", "o'er-work"]
    return [f"{start}{stem}{end}" for start in ("", "re") for stem in stems for end in ("", "ed", "ing")]


def small_texts():
    """Documents of sentences. The words of a subject have one vowel."""
    rng, consonants = np.random.default_rng(0), list("bdfgk")

    def sentence(vowel):
        return " ".join(f"z{first}{vowel}x" for first in rng.choice(consonants, 3)) + ". "

    return [
        [sentence(vowel) for vowel in rng.permutation(list("aiu"))[: n % 3 + 1] for _ in range(2 + n % 4)]
        for n in range(60)
    ]


def small_rows():
    return np.random.default_rng(0).normal(size=(60, 3)).tolist()


def small_uses():
    return planted_uses(60, purity=0.6)[0]


def small_reviews():
    return planted_reviews(60)[0]


def small_stories():
    return planted_stories(60, 3)[0]


def small_questions():
    return planted_questions(60)[0]


def network_case(model, target):
    def side(rows):
        return {"y": [target(n, sum(row)) for n, row in enumerate(rows)]}

    return plain_case(model, small_rows, [0, 0, 0], [1e9, 0, -5], side=side, params={"n_components": 4})


def plain_case(model, items, empty_item, unseen_item, **fields):
    """Of a model that runs on one machine, and whose draws, if it has any, are no assignments."""
    params = {"tol": 0} if "tol" in model().get_params() else {}
    fields = {"recount": None, "samples_posterior": False, "spreads": False} | fields
    return Case(model, params | fields.pop("params", {}), items, empty_item, unseen_item, **fields)


def aligner_case(model, inference=None, **params):
    is_exact = inference in ("collapsed", "uncollapsed")
    return Case(
        model,
        {"tol": 0, **params} | ({"inference": inference} if inference else {}),
        small_pairs,
        empty_item=(["aawa"], []),
        unseen_item=(["never", "aawa", "Oslo"], ["seen", "Oslo", "aazu", "bazuki"]),
        recount=recount_ibm1 if is_exact else None,
        samples_posterior=is_exact,
        is_random=is_exact or inference in ("stochastic_em", "online"),
    )


# Sets of every kind: one tag, a few, many and all; with words left out, and one that the text lacks.
SMALL_DICTIONARY = {f"w{word:04}": set("ABCDEFGABCDEFG"[word % 7 :][: 1 + word % 8]) for word in range(32)}
SMALL_DICTIONARY["never"] = ["C"]

CASES = {
    "lda": Case(LDA, {"n_components": 5}),
    "lda-fixed-priors": Case(LDA, {"n_components": 20, "prior_update": "fixed"}),
    "lda-sampled-priors": Case(LDA, {"n_components": 5, "prior_update": "sample"}),
    "lda-many-topics": Case(LDA, {"n_components": 460}),
    "lda-seeded": Case(LDA, {"n_components": 4, "seed_words": {0: ["w0001", "w0002"], 3: {"w0007"}}}),
    "lda-annealed": Case(LDA, {"n_components": 3, "temperature": (2, 0.5)}),
    "lda-uncollapsed": Case(LDA, {"n_components": 18, "inference": "uncollapsed"}),
    "lda-uncollapsed-parts": Case(LDA, {"n_components": 3, "inference": "uncollapsed", "n_blocks": 2}),
    "lda-variational": optimiser_case(LDA, "variational", 18, prior_update="optimize"),
    "lda-online": optimiser_case(LDA, "online", batch_size=25, prior_update="optimize"),
    "lda-em": optimiser_case(LDA, "em", temperature=(1.5, 1), n_blocks=2),
    "plsi": optimiser_case(PLSI, "em", 140, doc_topic_prior=0, topic_word_prior=0),
    "plsi-annealed": optimiser_case(PLSI, "em", temperature=(1.5, 1.1)),
    "mixture-collapsed": mixture_case("collapsed", 18, prior_update="sample"),
    "mixture-uncollapsed": mixture_case("uncollapsed"),
    "mixture-em": mixture_case("em", temperature=(1.5, 1)),
    "mixture-viterbi": mixture_case("viterbi", n_blocks=2),
    "mixture-stochastic-em": mixture_case("stochastic_em"),
    "mixture-online": mixture_case("online", batch_size=25),
    "mixture-variational": mixture_case("variational", prior_update="optimize"),
    "supervised": extension_case(SupervisedLDA),
    "classifier": extension_case(SupervisedLDAClassifier, n_components=18),
    "authors-collapsed": extension_case(AuthorTopic, prior_update="sample"),
    "authors-em": extension_case(AuthorTopic, "em"),
    "links": extension_case(LinkLDA, n_components=460),
    "comments": extension_case(CommentLDA),
    "correlated-collapsed": extension_case(CorrelatedTopics),
    "correlated-variational": extension_case(CorrelatedTopics, "variational"),
    "structural": extension_case(StructuralTopics, smooth=["time"]),
    "structural-content": extension_case(
        StructuralTopics, n_components=18, content="side", prior_update="sample"
    ),
    "dynamic": extension_case(DynamicTopics),
    "labeled": extension_case(LabeledLDA, n_components=None),
    "embedded": replace(extension_case(EmbeddedTopics, n_neighbors=2), items=short_documents),
    "hdp": Case(HDP, {"n_components": 14, "concentration": 2.0}, recount=recount_hdp),
    "hmm-collapsed": hmm_case("collapsed"),
    "hmm-collapsed-order-2": hmm_case("collapsed", 18, order=2, prior_update="sample"),
    "hmm-collapsed-dictionary": hmm_case(
        "collapsed", None, order=2, tag_dictionary=SMALL_DICTIONARY, temperature=(2, 0.5)
    ),
    "hmm-uncollapsed": hmm_case("uncollapsed", None, tag_dictionary=SMALL_DICTIONARY),
    "hmm-type": hmm_case("type", 6, order=2, emission_prior=0.5, prior_update="fixed"),
    "hmm-type-features": hmm_case("type", features=True),
    "hmm-em": hmm_case("em", 18),
    "hmm-em-annealed": hmm_case("em", order=2, temperature=(1.5, 1), transition_prior=0, emission_prior=0),
    "hmm-viterbi": hmm_case("viterbi"),
    "hmm-stochastic-em": hmm_case("stochastic_em", order=2, n_blocks=2),
    "hmm-online": hmm_case("online", batch_size=25),
    "hmm-variational": hmm_case("variational", prior_update="optimize"),
    "infinite-hmm": sequence_case(InfiniteHMM, concentration=2.0, stickiness=1.0),
    "feature-hmm-em": sequence_case(FeatureHMM),
    "feature-hmm-lbfgs": sequence_case(FeatureHMM, 2, inference="lbfgs"),
    "brown-clusters": sequence_case(BrownClusters, 6, recount_clusters),
    "gaussian-em": series_case(GaussianHMM, "em"),
    "gaussian-variational": series_case(GaussianHMM, "variational", covariance_type="tied"),
    "gaussian-uncollapsed": series_case(GaussianHMM, "uncollapsed", covariance_type="full"),
    "poisson-em": series_case(PoissonHMM, "em", n_components=9, transitions="left-to-right"),
    "poisson-variational": series_case(PoissonHMM, "variational"),
    "poisson-uncollapsed": series_case(PoissonHMM, "uncollapsed"),
    "categorical-em": series_case(CategoricalHMM, "em", categories=[[*range(5)], [*range(3)]]),
    "categorical-uncollapsed": series_case(
        CategoricalHMM, "uncollapsed", categories=[[*range(5)], [*range(3)]]
    ),
    "crf": crf_case(CRF, token_labels, l1_penalty=0.5),
    "crf-hidden": crf_case(CRF, some_token_labels, n_hidden=2),
    "hidden-crf": crf_case(HiddenCRF, lambda sentences: {"y": [n % 2 for n in range(len(sentences))]}),
    "pcfg-em": grammar_case(PCFG, n_components=4),
    "pcfg-variational": grammar_case(PCFG, trees_of, n_components=9, inference="variational", n_blocks=2),
    "pcfg-uncollapsed": grammar_case(PCFG, n_components=2, inference="uncollapsed"),
    "dependency-variational": grammar_case(DependencyGrammar, is_random=False, leaves=["w0000", "w0003"]),
    "dependency-em": grammar_case(DependencyGrammar, is_random=False, inference="em", n_blocks=2),
    "dependency-logistic-normal": grammar_case(
        DependencyGrammar, is_random=False, inference="logistic_normal", max_symbols=3
    ),
    "latent-pcfg": grammar_case(LatentPCFG, trees_of, n_components=3, n_grammars=2),
    "tree-substitution": grammar_case(TreeSubstitutionGrammar, trees_of),
    "adaptor-grammar": plain_case(
        AdaptorGrammar, small_phrases, [], ["never", "w0003"], params={"rules": "collocations"}
    ),
    "morphs": plain_case(MorphSegmenter, small_words, "", "Unta\u0301lked"),
    "discourse": plain_case(
        DiscourseSegmenter, small_texts, [], ["", "Never seen."], is_random=False, prepares=False
    ),
    "phrases": plain_case(PhraseAligner, small_pairs, (["aawa"], []), (["never", "aawa"], ["seen", "aazu"])),
    "semantic-parser": plain_case(
        SemanticParser,
        small_questions,
        [],
        ["never", "seen"],
        side=lambda items: {"y": list(map(toy_form, items))},
    ),
    "pair-matcher": plain_case(
        PairMatcher,
        small_pairs,
        (["aawa"], []),
        (["Never", "1"], ["seen", "1"]),
        is_random=False,
        side=lambda items: {"y": [n % 2 for n in range(len(items))]},
    ),
    "senses": plain_case(WordSenses, small_uses, (["bank"], 0), (["never", "seen"], 1), prepares=False),
    "sentiment": plain_case(
        SentimentTopics, small_reviews, [], ["never", "seen"], params={"n_components": 3, "lexicon": LEXICON}
    ),
    "coreference": plain_case(
        Coreference,
        small_stories,
        {"sentences": [], "mentions": []},
        {
            "sentences": [["Never"]],
            "mentions": [{"sentence": 0, "start": 0, "end": 1, "head": 0, "kind": "name"}],
        },
        prepares=False,
    ),
    "network-regressor": network_case(BayesianMLPRegressor, lambda n, total: total + n % 2),
    "network-classifier": network_case(BayesianMLPClassifier, lambda n, total: "abc"[n % 2 + (total > 1)]),
    "segmenter-order-1": segmenter_case(order=1),
    "segmenter-order-2": segmenter_case(prior_update="sample"),
    "ibm1-collapsed": aligner_case(IBM1, "collapsed", prior_update="sample", diagonal=True),
    "ibm1-uncollapsed": aligner_case(IBM1, "uncollapsed", prior_update="optimize"),
    "ibm1-em": aligner_case(IBM1, "em", diagonal=True, temperature=(1.5, 1)),
    "ibm1-viterbi": aligner_case(IBM1, "viterbi", diagonal=True),
    "ibm1-stochastic-em": aligner_case(IBM1, "stochastic_em"),
    "ibm1-online": aligner_case(IBM1, "online", batch_size=25, diagonal=True),
    "ibm1-variational": aligner_case(IBM1, "variational", prior_update="optimize", smooth_unmet=False),
    "hmm-aligner": aligner_case(HMMAligner),
}


TEXT_CASES = [name for name, case in CASES.items() if case.reads_text and case.prepares]


def answers(model, items):
    """Those of each verb that the model has, with an array for each item."""

    def as_array(row):
        if isinstance(model, SemanticParser) and not isinstance(row, float):  # a form, or its n best
            return np.array([chance for _, chance in row] if isinstance(row, list) else row or "")
        return row.toarray() if issparse(row) else np.asarray(row)

    return {verb: list(map(as_array, getattr(model, verb)(items))) for verb in VERBS if hasattr(model, verb)}


def fitted(model):
    names = [name for name in dir(model) if name.endswith("_") and not name.startswith("_")]
    return {name: getattr(model, name) for name in names if hasattr(model, name)}


def assert_same_fit(model, other):
    """Bit for bit."""
    assert "n_iter_" in fitted(model)
    ours, theirs = fitted(model), fitted(other)
    # A loaded model may lack its assignments until it has the corpus. Going on from it compares those.
    if any("assignments" in each._fit.run.shuffled for each in (model, other)):
        ours["assignments_"] = theirs["assignments_"] = None
    np.testing.assert_equal(ours, theirs)
    if hasattr(model, "translations"):
        assert model.lexicon(0) == other.lexicon(0)


# For what the estimator does alike whatever its method.
EACH_MODEL = pytest.mark.parametrize(
    "case", {case.model: name for name, case in reversed(CASES.items())}.values(), indirect=True
)
