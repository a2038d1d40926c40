"""Exchanges models with other tools: MALLET and pyLDAvis."""

from fastgibbs.interop._ldavis import to_pyldavis
from fastgibbs.interop._mallet import read_mallet_state, write_mallet_state

__all__ = ["read_mallet_state", "to_pyldavis", "write_mallet_state"]
