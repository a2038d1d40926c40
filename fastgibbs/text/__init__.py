"""From raw text to the tokens of a topic model."""
