"""Each topic's most typical documents, cut to a passage, with the topic of each word."""

from itertools import accumulate
from typing import Any

import numpy as np
import regex

from fastgibbs.text._words import MAILBOX, MORE_OF_DOMAIN, Span, normalize
from fastgibbs.text.tokenizer import Tokenizer
from fastgibbs.topics._results.tables import TopicResults

# These bound the page's size, whatever the documents.
MOST_FOR_TOPIC, MOST_IN_ALL = 5, 600
SEARCHED_LETTERS, SHOWN_LETTERS, LONGEST_ID = 10_000, 700, 200
SHOWN_TOKENS, CONTEXT_LETTERS = 60, 120
N_TOPICS_NAMED = 4

# A machine's bare name after the @ counts too, as old mail and news have many of those.
_MAIL_ADDRESS = regex.compile(f"{MAILBOX}{MORE_OF_DOMAIN}*+", regex.V1)
MASK = "•••@•••"


def typical_documents(
    results: TopicResults, texts: list[str] | None, topics: list[int], mask_addresses: bool
) -> list[list[Any]]:
    def shown(text: str) -> str:
        return _masked(text) if mask_addresses else text

    n_wanted = min(max(MOST_IN_ALL // len(topics), 1), MOST_FOR_TOPIC)
    chosen = [results.typical_documents(topic, n_wanted) for topic in topics]
    documents = sorted({document for some in chosen for document in some})
    columns = {word: column for column, word in enumerate(results.words)}
    tokenizer = results.model.tokenizer_ or Tokenizer._of_words(results.words)
    if texts is None or not tokenizer._can_split():
        marked = [_side_by_side(list(map(shown, _tokens(results, document)))) for document in documents]
    else:  # masking comes first, as half an address would not be found
        marked = tokenizer._marked([shown(texts[document])[:SEARCHED_LETTERS] for document in documents])
    by_document = dict(zip(documents, marked, strict=True))
    return [
        [
            {"id": shown(str(results.ids[document]))[:LONGEST_ID]}
            | _example(results, document, topic, *by_document[document], columns)
            for document in some
        ]
        for topic, some in zip(topics, chosen, strict=True)
    ]


def _masked(text: str) -> str:
    plain = normalize(text)  # which turns a wide @ into the usual one
    return _MAIL_ADDRESS.sub(MASK, plain) if "@" in plain else text


def _tokens(results: TopicResults, document: int) -> list[str]:
    """What stands in for a text: its tokens; or, from counts, its words, the most frequent first."""
    if (tokens := results.tokens_of(document)) is None:
        row = results.counts[document : document + 1]
        words = row.indices[np.argsort(-row.data, kind="stable")[:SHOWN_TOKENS]]
        tokens = [results.words[word] for word in words]
    return tokens[: SEARCHED_LETTERS // 5]


def _side_by_side(tokens: list[str]) -> tuple[str, list[Span]]:
    starts = accumulate((len(token) + 1 for token in tokens), initial=0)
    spans = [(start, start + len(token), token) for start, token in zip(starts, tokens, strict=False)]
    return " ".join(tokens), spans


def _example(
    results: TopicResults, document: int, topic: int, text: str, spans: list[Span], columns: dict[str, int]
) -> dict[str, Any]:
    """`parts` alternates plain text with [word, its likeliest topic in this document]."""
    mixture, spans = results.mixtures[document], [span for span in spans if span[2] in columns]
    words = [columns[word] for _, _, word in spans]
    topics = (results.topics[:, words].T * mixture).argmax(axis=1)
    starts = np.array([start for start, _, _ in spans], np.int64)
    start, end = _best_passage(text, starts, topics == topic)
    parts, reached = list[Any](), start
    for (first, last, _), own in zip(spans, topics.tolist(), strict=True):
        if reached <= first < last <= end:  # a span may be empty, or overlap the one before
            parts += [text[reached:first], [text[first:last], own]]
            reached = last
    largest = np.argsort(-mixture, kind="stable")[:N_TOPICS_NAMED].tolist()
    named = [topic, *(other for other in largest if other != topic and mixture[other] >= 0.03)]
    return {
        "shares": [[other, round(float(mixture[other]), 3)] for other in named[:N_TOPICS_NAMED]],
        "parts": ["… " * (start > 0), *parts, text[reached:end] + " …" * (end < len(text))],
    }


def _best_passage(text: str, starts: Any, is_own: Any) -> tuple[int, int]:
    """The text's beginning, unless another passage has twice as many of the topic's words."""
    own, start = starts[is_own], 0
    in_passage = np.searchsorted(own, own + SHOWN_LETTERS - CONTEXT_LETTERS) - np.arange(len(own))
    if len(own) and in_passage.max() > 2 * np.searchsorted(own, SHOWN_LETTERS):
        first = int(own[in_passage.argmax()])
        earliest = max(first - CONTEXT_LETTERS, 0)
        start = text.find(" ", earliest, first) + 1 or earliest
    end = start + SHOWN_LETTERS
    return start, len(text) if end >= len(text) else max(text.rfind(" ", end - 40, end), end - 40)
