"""Tree substitution grammars."""
