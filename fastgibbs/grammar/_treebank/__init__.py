"""What the grammars that learn from a treebank share."""
