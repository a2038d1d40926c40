"""The dynamic topic model."""

from fastgibbs.topics._commands import Command

COMMANDS = [
    Command("dynamic", "DynamicTopics", help="dynamic lets their words drift with --time.", takes="times")
]
