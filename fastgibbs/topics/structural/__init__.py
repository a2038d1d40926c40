"""The structural topic model."""

from fastgibbs.topics._commands import Command

_HELP = "structural lets --covariates and --time shape the topics."
COMMANDS = [Command("structural", "StructuralTopics", help=_HELP, takes="covariates")]
