"""Word alignment: readers for its files, and symmetrisation. The models are in `fastgibbs` itself."""

from fastgibbs.alignment._symmetrize import symmetrize
from fastgibbs.data.bitext import read_bitext
from fastgibbs.data.link_files import read_links

__all__ = ["read_bitext", "read_links", "symmetrize"]
