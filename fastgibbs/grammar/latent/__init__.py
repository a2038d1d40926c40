"""A treebank grammar whose symbols have hidden substates."""
