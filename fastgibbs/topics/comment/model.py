"""Topics that explain who comments on a post and what they write, as well as the post."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

from scipy.sparse import csr_array

from fastgibbs._checks import check_integer
from fastgibbs._inference.dirichlet import Floats
from fastgibbs.data.columns import read_feature_names
from fastgibbs.data.corpus import Corpus
from fastgibbs.data.side import Lists, Side, lists_of, read_comments, read_lists
from fastgibbs.text.tokenizer import Tokenizer
from fastgibbs.topics._shared.ranking import N_PREDICTED, Panel, as_cells
from fastgibbs.topics._side_data.lists import PRIOR_RANGE, ListSetup, ListVariant


class CommentSetup(ListSetup):
    views: ClassVar[Mapping[str, str]] = {
        "comment_words": "topic_comment_word",
        "commenters": "topic_commenter",
    }
    kinds = tuple(views)
    prior_ranges = dict.fromkeys(["topic_comment_word_prior", "topic_commenter_prior"], PRIOR_RANGE)
    # Comments are running text too, while the commenters are sorted.
    token_arrays: ClassVar[Mapping[str, tuple[str, ...]]] = dict(
        ListSetup.token_arrays, side_fingerprint=("topic_comment_word_assignments",)
    )


@dataclass(eq=False, repr=False, kw_only=True)
class CommentLDA(ListVariant[CommentSetup]):
    """One mixture draws a post's words, its comments' words and their writers (Yano, Cohen and Smith 2009).

        theta_d, phi_k, z_di and w_di                  as in LDA, for each post d
        psi_k ~ Dirichlet(topic_comment_word_prior)    for each topic k
        gamma_k ~ Dirichlet(topic_commenter_prior)
        z_dj ~ theta_d,  v_dj ~ psi_(z_dj)             for each token j of the post's comments
        z_dc ~ theta_d,  u_dc ~ gamma_(z_dc)           the writer of each comment c, however long it is

    It has the parameters, attributes and methods of `LDA`'s collapsed sampler, but for tempering, `init`,
    `inflate_priors`, `transform_tokens` and `log_likelihood`; and these.

    Given `comments=` or `commenters=`, `transform` and `predict` use them as evidence, and the scores add
    their log-probability given the post. Words and commenters that training did not see are skipped.

    Parameters
    ----------
    topic_comment_word_prior, topic_commenter_prior : float, default=0.01
        The Dirichlet parameter of each in a topic. They are learnt as the others are.

    Attributes
    ----------
    comment_words_, commenters_ : list
        Sorted. If the comments were matrices, the words are their column numbers.
    topic_comment_word_ : array of shape (n_components, n_comment_words)
    topic_commenter_ : array of shape (n_components, n_commenters)
        Rows sum to 1. `transform(X)` times either gives each post's probabilities.
    topic_comment_word_prior_, topic_commenter_prior_ : float
    """

    topic_comment_word_prior: float = 0.01
    topic_commenter_prior: float = 0.01

    _name_in_file, _setup_type, _side_names = "CommentLDA", CommentSetup, ("comments", "commenters")

    def fit(
        self,
        X: object,
        y: object = None,
        *,
        comments: object = None,
        commenters: object = None,
        feature_names: object = None,
        tokenizer: Tokenizer | None = None,
    ) -> Self:
        """For each post, `comments` has a list of tokens for each comment, or a matrix of counts with a row
        for each; and `commenters` has each one's writer, or None. Either argument may be left out. A post
        without comments counts by its words alone."""
        side = {"comments": comments, "commenters": commenters}
        return self._learn(X, y, None, **side, feature_names=feature_names, tokenizer=tokenizer)

    def top_comment_words(
        self, n_words: int = 10, *, feature_names: Collection[object] | None = None
    ) -> list[list[Hashable]]:
        """Each topic's most probable words in comments. `feature_names` names their matrices' columns."""
        return self._named(self._top("comment_words", check_integer("n_words", n_words, 1)), feature_names)

    def top_commenters(self, n_commenters: int = 10) -> list[list[Hashable]]:
        """Each topic's most frequent commenters."""
        return self._top("commenters", check_integer("n_commenters", n_commenters, 1))

    def predict_comment_words(
        self, X: object, n_words: int = 10, *, feature_names: Collection[object] | None = None
    ) -> list[list[Hashable]]:
        """For each post, the likeliest words of its comments, from its own words alone."""
        mixtures, n = self._trained_shares(X), check_integer("n_words", n_words, 1)
        return self._named(self._likeliest("comment_words", mixtures, n), feature_names)

    def predict_commenters(self, X: object, n_commenters: int = 10) -> list[list[Hashable]]:
        """For each post, its likeliest commenters, from its own words alone."""
        mixtures = self._trained_shares(X)
        return self._likeliest("commenters", mixtures, check_integer("n_commenters", n_commenters, 1))

    def _named(self, rankings: list[list[Hashable]], feature_names: object) -> list[list[Hashable]]:
        if feature_names is None:
            return rankings
        words = self._labels("comment_words")
        names = dict(zip(words, read_feature_names(feature_names, len(words)), strict=True))
        return [[names[word] for word in ranking] for ranking in rankings]

    def _numbered(self, kind: str, lists: Lists) -> Corpus:
        def form(words: list[Hashable]) -> str:
            return "lists of tokens" if isinstance(words[0], str) else f"counts in {len(words):,} columns"

        trained = self._labels(kind)
        if kind == "comment_words" and trained and lists.names and form(trained) != form(lists.names):
            raise ValueError(f"The comments are {form(lists.names)}, but training's were {form(trained)}.")
        return super()._numbered(kind, lists)

    def _read_side(self, n_documents: int, given: Mapping[str, object]) -> Side:
        words, sizes = read_comments(given.get("comments"), n_documents)
        writers = lists_of("commenters", given.get("commenters"), n_documents)
        for post, (size, some) in enumerate(zip(sizes, writers, strict=True)):
            if some and given.get("comments") is not None and len(some) != size:
                raise ValueError(
                    f"Post {post} has {size:,} comments, but {len(some):,} commenters. Name the writer of "
                    "each comment, or None."
                )
        return Side({"comment_words": words, "commenters": read_lists("commenters", writers, n_documents)})

    def _panels(self) -> list[Panel]:
        texts = {
            "comment_words": ("Words in comments", "Their shares of what readers write on this topic."),
            "commenters": ("Commenters", "Their shares of its comments."),
        }
        tables = {kind: self._merger().mean(self._view(kind)) for kind in self._fit.setup.filled_views()}
        return [Panel.top(*texts[kind], table, self._labels(kind), kind) for kind, table in tables.items()]

    def _predictions(self, counts: csr_array, mixtures: Floats) -> dict[str, object]:
        kinds = self._fit.setup.filled_views()
        return {f"likely_{kind}": as_cells(self._likeliest(kind, mixtures, N_PREDICTED)) for kind in kinds}
