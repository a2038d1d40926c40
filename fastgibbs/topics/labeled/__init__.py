"""Labeled LDA."""

from fastgibbs.topics._commands import Column, Command

_LABELS = Column("labels", "labels", "each document's labels, which get a topic each; a blank is predicted")
COMMANDS = [Command("labeled", "LabeledLDA", (_LABELS,), default_topics=None, score_name="accuracy")]
