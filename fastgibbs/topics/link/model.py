"""Topics that explain what documents cite, as well as their words."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

from scipy.sparse import csr_array

from fastgibbs._checks import check_integer
from fastgibbs._inference.dirichlet import Floats
from fastgibbs.data.side import Side, read_lists
from fastgibbs.text.tokenizer import Tokenizer
from fastgibbs.topics._shared.ranking import N_PREDICTED, Panel, as_cells
from fastgibbs.topics._shared.setup import ONLINE_SWEEPS, TopicInference
from fastgibbs.topics._side_data.base import variant_sampler
from fastgibbs.topics._side_data.lists import PRIOR_RANGE, ListSetup, ListVariant, make_sampler


class LinkSetup(ListSetup):
    inferences: ClassVar[Mapping[str, TopicInference]] = {
        "collapsed": variant_sampler(make_sampler, online_sweeps=ONLINE_SWEEPS)
    }
    views: ClassVar[Mapping[str, str]] = {"links": "topic_link"}
    kinds, prior_ranges = tuple(views), dict.fromkeys(["topic_link_prior"], PRIOR_RANGE)


@dataclass(eq=False, repr=False, kw_only=True)
class LinkLDA(ListVariant[LinkSetup]):
    """A document draws its links from its topics, as it does its words (Erosheva, Fienberg and Lafferty
    2004).

        theta_d, phi_k, z_di and w_di          as in LDA
        psi_k ~ Dirichlet(topic_link_prior)    for each topic k
        z_dj ~ theta_d,  l_dj ~ psi_(z_dj)     for each link j of document d

    It has the parameters, attributes and methods of `LDA`'s collapsed sampler, but for tempering,
    `inflate_priors`, `transform_tokens` and `log_likelihood`; and these.

    Given `links=`, `transform` and `predict` use them as evidence, and the scores add their log-probability
    given the words. Links that training did not see are skipped.

    Parameters
    ----------
    topic_link_prior : float, default=0.01
        The Dirichlet parameter of each link in a topic. It is learnt as the others are.

    Attributes
    ----------
    links_ : list
        All that the training documents cite, sorted.
    topic_link_ : array of shape (n_components, n_links)
        Rows sum to 1. `transform(X) @ topic_link_` gives each document's probabilities of links.
    topic_link_prior_ : float
    """

    topic_link_prior: float = 0.01
    init: str = "auto"

    _name_in_file, _setup_type, _side_names = "LinkLDA", LinkSetup, ("links",)

    def fit(
        self,
        X: object,
        y: object = None,
        *,
        links: object = None,
        feature_names: object = None,
        tokenizer: Tokenizer | None = None,
    ) -> Self:
        """`links` has a list for each document, of what it cites: strings, numbers or tuples, which need not
        be documents of `X`. A document without links counts by its words alone."""
        return self._learn(X, y, links=links, feature_names=feature_names, tokenizer=tokenizer)

    def top_links(self, n_links: int = 10) -> list[list[Hashable]]:
        """Each topic's most cited works, the most cited first."""
        return self._top("links", check_integer("n_links", n_links, 1))

    def predict_links(self, X: object, n_links: int = 10) -> list[list[Hashable]]:
        """For each document, the works that it is likeliest to cite, from its words alone."""
        return self._likeliest("links", self._trained_shares(X), check_integer("n_links", n_links, 1))

    def _read_side(self, n_documents: int, given: Mapping[str, object]) -> Side:
        return Side({"links": read_lists("links", given.get("links"), n_documents)})

    def _panels(self) -> list[Panel]:
        note = "Their shares of this topic's links."
        return [Panel.top("Most cited", note, self.topic_link_, self.links_, "links")]

    def _predictions(self, counts: csr_array, mixtures: Floats) -> dict[str, object]:
        return {"likely_links": as_cells(self._likeliest("links", mixtures, N_PREDICTED))}
