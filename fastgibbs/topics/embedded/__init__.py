"""The mixture over words and sentence embeddings."""

from fastgibbs.topics._commands import Command

COMMANDS = [Command("embedded", "EmbeddedTopics", takes="embeddings")]
