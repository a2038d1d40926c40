"""Fast, exact and reproducible Bayesian models for text."""

from importlib import import_module
from typing import TYPE_CHECKING

from fastgibbs._version import __version__ as __version__

# scikit-learn takes a second or two to import, which `fastgibbs --help` and `symmetrize` need not wait for.
_HOMES = {
    "LDA": "topics.lda.model",
    "UnigramMixture": "topics.mixture.model",
    "PLSI": "topics.plsi.model",
    "SupervisedLDA": "topics.supervised.model",
    "SupervisedLDAClassifier": "topics.supervised.model",
    "AuthorTopic": "topics.author.model",
    "LinkLDA": "topics.link.model",
    "CommentLDA": "topics.comment.model",
    "CorrelatedTopics": "topics.correlated.model",
    "StructuralTopics": "topics.structural.model",
    "DynamicTopics": "topics.dynamic.model",
    "LabeledLDA": "topics.labeled.model",
    "EmbeddedTopics": "topics.embedded.model",
    "topic_effects": "topics._results.effects",
    "embed": "text._embedding",
    "Tokenizer": "text.tokenizer",
    "split_sentences": "segmentation.discourse.text",
    "split_words": "_trees.words",
    "write_report": "report._page",
    "choose_n_topics": "topics._results.selection",
    "run_chains": "_diagnostics.chains",
    "BayesianHMM": "sequences.hmm.model",
    "HDP": "topics.hdp.model",
    "InfiniteHMM": "sequences.infinite_hmm.model",
    "FeatureHMM": "sequences.feature_hmm.model",
    "GaussianHMM": "sequences.gaussian.model",
    "PoissonHMM": "sequences.poisson.model",
    "CategoricalHMM": "sequences.categorical.model",
    "CRF": "sequences.crf.model",
    "HiddenCRF": "sequences.hidden_crf.model",
    "BrownClusters": "sequences.brown.model",
    "WordSegmenter": "segmentation.words.model",
    "IBM1": "alignment.ibm1.model",
    "HMMAligner": "alignment.hmm.model",
    "symmetrize": "alignment",
    "PCFG": "grammar.pcfg.model",
    "DependencyGrammar": "grammar.dependency.model",
    "LatentPCFG": "grammar.latent.model",
    "TreeSubstitutionGrammar": "grammar.fragments.model",
    "AdaptorGrammar": "grammar.adaptor.model",
    "MorphSegmenter": "segmentation.morphs.model",
    "DiscourseSegmenter": "segmentation.discourse.model",
    "PhraseAligner": "alignment.phrases.model",
    "SemanticParser": "meaning.parser.model",
    "PairMatcher": "meaning.matching.model",
    "WordSenses": "meaning.senses.model",
    "SentimentTopics": "meaning.sentiment.model",
    "Coreference": "meaning.coreference.model",
    "BayesianMLPRegressor": "meaning.networks.model",
    "BayesianMLPClassifier": "meaning.networks.model",
    "load": "_loading",
    "prepare": "_corpora.preparing",
    "load_corpus": "_corpora.preparing",
    "PreparedCorpus": "data.prepared",
    "show_config": "_system.config",
}
_MODULES = ("alignment", "custom", "interop", "lattices", "metrics", "plots", "readers", "tables")

if TYPE_CHECKING:
    from fastgibbs import alignment as alignment
    from fastgibbs import custom as custom
    from fastgibbs import interop as interop
    from fastgibbs import lattices as lattices
    from fastgibbs import metrics as metrics
    from fastgibbs import plots as plots
    from fastgibbs import readers as readers
    from fastgibbs import tables as tables
    from fastgibbs._corpora.preparing import load_corpus as load_corpus
    from fastgibbs._corpora.preparing import prepare as prepare
    from fastgibbs._diagnostics.chains import run_chains as run_chains
    from fastgibbs._loading import load as load
    from fastgibbs._system.config import show_config as show_config
    from fastgibbs._trees.words import split_words as split_words
    from fastgibbs.alignment import symmetrize as symmetrize
    from fastgibbs.alignment.hmm.model import HMMAligner as HMMAligner
    from fastgibbs.alignment.ibm1.model import IBM1 as IBM1
    from fastgibbs.alignment.phrases.model import PhraseAligner as PhraseAligner
    from fastgibbs.data.prepared import PreparedCorpus as PreparedCorpus
    from fastgibbs.grammar.adaptor.model import AdaptorGrammar as AdaptorGrammar
    from fastgibbs.grammar.dependency.model import DependencyGrammar as DependencyGrammar
    from fastgibbs.grammar.fragments.model import TreeSubstitutionGrammar as TreeSubstitutionGrammar
    from fastgibbs.grammar.latent.model import LatentPCFG as LatentPCFG
    from fastgibbs.grammar.pcfg.model import PCFG as PCFG
    from fastgibbs.meaning.coreference.model import Coreference as Coreference
    from fastgibbs.meaning.matching.model import PairMatcher as PairMatcher
    from fastgibbs.meaning.networks.model import BayesianMLPClassifier as BayesianMLPClassifier
    from fastgibbs.meaning.networks.model import BayesianMLPRegressor as BayesianMLPRegressor
    from fastgibbs.meaning.parser.model import SemanticParser as SemanticParser
    from fastgibbs.meaning.senses.model import WordSenses as WordSenses
    from fastgibbs.meaning.sentiment.model import SentimentTopics as SentimentTopics
    from fastgibbs.report._page import write_report as write_report
    from fastgibbs.segmentation.discourse.model import DiscourseSegmenter as DiscourseSegmenter
    from fastgibbs.segmentation.discourse.text import split_sentences as split_sentences
    from fastgibbs.segmentation.morphs.model import MorphSegmenter as MorphSegmenter
    from fastgibbs.segmentation.words.model import WordSegmenter as WordSegmenter
    from fastgibbs.sequences.brown.model import BrownClusters as BrownClusters
    from fastgibbs.sequences.categorical.model import CategoricalHMM as CategoricalHMM
    from fastgibbs.sequences.crf.model import CRF as CRF
    from fastgibbs.sequences.feature_hmm.model import FeatureHMM as FeatureHMM
    from fastgibbs.sequences.gaussian.model import GaussianHMM as GaussianHMM
    from fastgibbs.sequences.hidden_crf.model import HiddenCRF as HiddenCRF
    from fastgibbs.sequences.hmm.model import BayesianHMM as BayesianHMM
    from fastgibbs.sequences.infinite_hmm.model import InfiniteHMM as InfiniteHMM
    from fastgibbs.sequences.poisson.model import PoissonHMM as PoissonHMM
    from fastgibbs.text._embedding import embed as embed
    from fastgibbs.text.tokenizer import Tokenizer as Tokenizer
    from fastgibbs.topics._results.effects import topic_effects as topic_effects
    from fastgibbs.topics._results.selection import choose_n_topics as choose_n_topics
    from fastgibbs.topics.author.model import AuthorTopic as AuthorTopic
    from fastgibbs.topics.comment.model import CommentLDA as CommentLDA
    from fastgibbs.topics.correlated.model import CorrelatedTopics as CorrelatedTopics
    from fastgibbs.topics.dynamic.model import DynamicTopics as DynamicTopics
    from fastgibbs.topics.embedded.model import EmbeddedTopics as EmbeddedTopics
    from fastgibbs.topics.hdp.model import HDP as HDP
    from fastgibbs.topics.labeled.model import LabeledLDA as LabeledLDA
    from fastgibbs.topics.lda.model import LDA as LDA
    from fastgibbs.topics.link.model import LinkLDA as LinkLDA
    from fastgibbs.topics.mixture.model import UnigramMixture as UnigramMixture
    from fastgibbs.topics.plsi.model import PLSI as PLSI
    from fastgibbs.topics.structural.model import StructuralTopics as StructuralTopics
    from fastgibbs.topics.supervised.model import SupervisedLDA as SupervisedLDA
    from fastgibbs.topics.supervised.model import SupervisedLDAClassifier as SupervisedLDAClassifier
else:
    __all__ = sorted([*_HOMES, *_MODULES, "__version__"])

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            return getattr(import_module(f"fastgibbs.{_HOMES[name]}"), name)
        if name in _MODULES or name == "dask":  # which `import *` must not need
            return import_module(f"fastgibbs.{name}")
        raise AttributeError(f"module 'fastgibbs' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
