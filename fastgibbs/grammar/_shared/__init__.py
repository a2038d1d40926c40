"""What all grammars share."""
