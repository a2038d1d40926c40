"""The HMM word aligner as a scikit-learn estimator. Its parameters and its code are in bare_model.py."""

from dataclasses import dataclass

from sklearn.base import BaseEstimator

from fastgibbs.alignment.hmm.bare_model import BareHMMAligner


@dataclass(eq=False, repr=False, kw_only=True)
class HMMAligner(BareHMMAligner, BaseEstimator):
    """Aligns the words of sentence pairs by two HMMs, one for each direction, that are trained to agree.

        a_j = null                    with null_probability, for target token j; or else
        a_j = i, a source position    in proportion to jump_weights[i - the last position that was linked]
        f_j ~ t(. | e_(a_j))          a geometric mean of tables for whole words and for each of `prefixes`

    The other direction swaps the sides. Both count a link by the product of their posteriors.

    X is a list of (source tokens, target tokens). Links need no symmetrising. Nothing is random.

    Parameters
    ----------
    threshold : float, default=0.5
        `predict` keeps the links whose posterior, averaged over both directions, is above this. Raise it for
        precision and lower it for recall; that needs no new fit.
    fold_case : bool, default=True
        Treat words that differ only in case as one.
    prefixes : sequence of int, default=(3, 5)
        Words share evidence with those that begin with the same letters, for each of these lengths. That
        serves inflected, rare and unseen words. () uses whole words alone.
    translation_prior : float, default=1e-4
        Added to the count of every pair of words or prefixes.
    spelling_prior : float or "auto", default="auto"
        Added too where both are spelt alike, accents aside: names, numbers, punctuation and cognates. "auto"
        is 0.5 where such words tend to be in the same pairs, and falls to 0 where they meet only by chance.
    null_probability : float, default=0.1
        The prior chance that a token has no link.
    ibm1_iter : int, default=3
        The first passes ignore word order, and so train IBM Model 1.
    max_iter : int, default=6
        Passes in all, those of IBM Model 1 and of earlier warm-started fits included.
    tol : float, default=0
        Stop when a pass changes the objective by less than this share of it. 0 runs all passes.
    n_jobs : int, default=None
        Threads: None is one and -1 is all. It never changes a result.
    warm_start : bool, default=False
        Go on from the last fit, or else from `checkpoint`, up to `max_iter`, given the same data. If
        you have set `jump_weights_`, train on with those for all of `max_iter`.
    checkpoint : path, default=None
        Where to save the model from time to time as it trains, and when it stops.
    random_state : int, RandomState or Generator, default=None
        It changes nothing, and is here so that the aligners can stand in for each other.
    verbose : bool or int, default=False
        Show a progress bar.
    callbacks : list of callables, default=None
        Each is called as `callback(model, iteration)` after every pass, and returns true to stop.

    Attributes
    ----------
    source_vocabulary_, target_vocabulary_ : dict
        Word to number, after case folding and composing accents (NFC).
    jump_weights_ : array of shape (2, 16)
        From source to target, and back: the weights of jumps from -7 to 7, and of each longer one. You can
        set them. As in training, a near jump then weighs at least as much as a longer one.
    spelling_prior_ : tuple of float
        For each of `prefixes`, and for whole words.
    n_iter_ : int
    history_ : dict of arrays
        `iteration`, and `objective`: the log-probability that each pass found before its update, without
        jumps in the first `ibm1_iter`.
    """
