"""Words that say nothing of a topic."""

from collections.abc import Collection
from typing import Any

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from fastgibbs.text._words import chunk_spans, normalize

# scikit-learn's list has these, which do name things.
_CONTENT = (
    "amount bill bottom cry detail empty fire front full interest mill move part serious system thick thin"
)

_MORE = """
actually ain't anybody aren't came can't come comes couldn't did didn't does doesn't doing don't everybody
gets getting goes going got hadn't hasn't haven't having isn't just know let like ll lot mustn't needn't oh
ok okay quite really said say says shall shan't shouldn't somebody theirs thing things think use used using
ve want wasn't way weren't won't wouldn't yeah yes
"""

ENGLISH = frozenset(ENGLISH_STOP_WORDS.difference(_CONTENT.split()).union(_MORE.split()))


def read_stop_words(stop_words: Any) -> frozenset[str]:
    """An entry is split as a text is, so that "Don't", "we'll" and "e-mail" stop what they would give."""
    if stop_words is None or (isinstance(stop_words, str) and stop_words == "english"):
        return ENGLISH if stop_words else frozenset()
    is_list = isinstance(stop_words, Collection) and not isinstance(stop_words, str)
    if not is_list or not all(isinstance(word, str) for word in stop_words):
        raise ValueError(f"stop_words must be 'english', a list of words or None; got {stop_words!r:.80}.")
    chunks = normalize(" ".join(stop_words)).split()
    return frozenset(word for chunk in chunks for _, _, word in chunk_spans(chunk) if word)
