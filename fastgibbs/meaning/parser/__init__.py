"""From sentences to logical forms."""
