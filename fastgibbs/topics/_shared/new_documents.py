"""Reads the documents that a fitted topic model is asked about, in that model's own columns."""

from dataclasses import replace

from scipy.sparse import csr_array
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from fastgibbs.data.bags import Bags
from fastgibbs.data.columns import Columns
from fastgibbs.data.corpus import Corpus
from fastgibbs.data.documents import (
    TokenLists,
    TrainingDocuments,
    distinct_tokens,
    frame_names,
    read_documents,
    read_prepared,
    read_training_documents,
    tokens_without_vocabulary,
)
from fastgibbs.data.prepared import PreparedCorpus
from fastgibbs.data.sequences import Sequences


def read_new(model: BaseEstimator, X: object, columns: Columns, fractions: bool) -> csr_array | Corpus:
    """Counts, or tokens if `X` has them in order. `fractions` allows weights that are not whole."""
    documents = (
        read_prepared(X, fractions, columns)
        if isinstance(X, PreparedCorpus)
        else _checked(model, X, columns, fractions)
    )
    if isinstance(documents, Sequences):
        return documents.corpus(columns)
    if isinstance(documents, Bags):
        return csr_array(documents.with_width(columns.count))
    if isinstance(documents, list):
        return replace(Corpus.from_tokens(documents, columns.index), n_words=columns.count)
    return documents


def read_more(model: BaseEstimator, X: object, columns: Columns, fractions: bool) -> TrainingDocuments | None:
    """For `partial_fit`, where new words get columns after the others. None if `X` has no token."""
    if isinstance(X, PreparedCorpus):
        has_tokens = X.n_tokens > 0
    else:
        X = documents = _checked(model, X, columns, fractions)
        has_tokens = any(map(len, documents)) if isinstance(documents, list) else bool(documents.data.any())
    return read_training_documents(X, fractions, columns) if has_tokens else None


def _checked(model: BaseEstimator, X: object, columns: Columns, fractions: bool) -> csr_array | TokenLists:
    """Refuses documents whose words cannot be matched with the model's."""
    documents, names = read_documents(X, fractions=fractions), frame_names(X)
    if isinstance(documents, list):
        if distinct_tokens(documents) and columns.names is None:
            raise ValueError(tokens_without_vocabulary(columns))
    elif not isinstance(documents, Bags):
        if names and columns.tokens and names != columns.tokens:
            raise ValueError(
                f"The {len(names)} columns of X are not the model's {columns.count} words in order. "
                "Pass X.reindex(columns=list(model.vocabulary_), fill_value=0)."
            )
        named = X if names and not columns.tokens else documents
        validate_data(model, named, reset=False, skip_check_array=True)
    return documents
