"""What is promised. `python -m tests.promises` saves a file, with its answers, of any model that has none in
today's format, and writes the public surface to docs/interface.md."""

import argparse
import dataclasses
import inspect
import json
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import fastgibbs
import fastgibbs.dask
from fastgibbs._diagnostics.chains import Chains
from fastgibbs._io.model_file import FORMAT_VERSION
from fastgibbs._loading import MODELS
from fastgibbs.cli import COMMANDS
from fastgibbs.topics._results.selection import TopicChoice
from fastgibbs.topics._shared.posterior import Interval, Posterior
from tests.cases import CASES, answers, fitted

ROOT = Path(__file__).parents[1]
PAGE, SAVED = ROOT / "docs/interface.md", ROOT / "tests/saved"
ANSWERS = json.loads((SAVED / "answers.json").read_text("utf-8"))
INTRODUCTION = """# Every public name

A program that uses only these keeps working in every later release. [The API](api.md) and each command's
`--help` say what they do. A name means the same wherever it stands: an `estimator` is yet to be fitted, and a
`model` has been. Parameters are keyword-only, but for `n_components`. The flags `-k`, `--iterations`,
`--seed`, `--threads` and `--blocks` set `n_components`, `max_iter`, `random_state`, `n_jobs` and `n_blocks`.

"""

# Users get these from functions, and do not make them.
RESULTS = [fastgibbs.PreparedCorpus, Chains, TopicChoice, Posterior, Interval]


def signature(function):
    parameters = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    return str(inspect.Signature([p for p in parameters if p.name != "self"]))


def members(owner):
    """Our own, as scikit-learn's come and go with its releases."""
    ours = [base for base in owner.__mro__ if base.__module__.startswith("fastgibbs")]
    names = {name for base in ours for name in vars(base) if not name.startswith(("_", "set_"))}
    for name in names:
        member = inspect.getattr_static(owner, name)
        if inspect.isfunction(member := getattr(member, "fn", member)):
            yield "method", name + signature(member)
        elif owner in RESULTS:
            yield "attribute", name
    if owner in RESULTS and dataclasses.is_dataclass(owner):
        yield from (("attribute", field.name) for field in dataclasses.fields(owner))


def entries():
    """(kind, name, what has it)."""
    modules = {"fastgibbs": fastgibbs, "dask": fastgibbs.dask}
    modules |= {
        name: value for name in fastgibbs.__all__ if inspect.ismodule(value := getattr(fastgibbs, name))
    }
    for home, module in modules.items():
        for name in module.__all__:
            if inspect.isfunction(value := getattr(module, name)):
                yield "function", name + signature(value), home
            elif inspect.isclass(value):
                yield "class", name, home
    for owner in [*MODELS, fastgibbs.custom.TableModel, fastgibbs.Tokenizer, *RESULTS]:
        yield from ((kind, name, owner.__name__) for kind, name in members(owner))
        for parameter in () if owner in RESULTS else inspect.signature(owner).parameters.values():
            assert (parameter.kind == parameter.KEYWORD_ONLY) == (parameter.name != "n_components")
            yield "parameter", f"{parameter.name}={parameter.default!r}", owner.__name__
    for model in [*map(fastgibbs.load, SAVED.glob("*.fgm")), fastgibbs.Tokenizer().fit(["tea"])]:
        yield from (("attribute", name, type(model).__name__) for name in fitted(model))
    for command in COMMANDS:
        parser = argparse.ArgumentParser(add_help=False)
        import_module(f"fastgibbs.cli.{command.replace('-', '_')}").add_arguments(parser)
        yield "command", command, "fastgibbs"
        for action in parser._actions:
            choices = f" {{{', '.join(map(str, action.choices))}}}" if action.choices else ""
            if action.help != argparse.SUPPRESS:
                yield "flag", (", ".join(action.option_strings[::-1]) or action.metavar) + choices, command


def page():
    owners, every_model = defaultdict(set), {model.__name__ for model in MODELS}
    for kind, name, owner in entries():
        owners[kind, name].add(owner)
    kinds = ["class", "function", "parameter", "method", "attribute", "command", "flag"]
    rows = ["| Kind | Name | Of |", "|---|---|---|"]
    for kind, name in sorted(owners, key=lambda key: (kinds.index(key[0]), key[1])):
        some = owners[kind, name]
        listed = ["every model", *sorted(some - every_model)] if every_model <= some else sorted(some)
        rows.append(f"| {kind} | `{name}` | {', '.join(listed)} |")
    return INTRODUCTION + "\n".join(rows) + "\n"


def save_new_models(folder=SAVED):
    listing = folder / "answers.json"
    known = json.loads(listing.read_text("utf-8"))
    ending = f"-format-{FORMAT_VERSION}.fgm"
    saved = {type(fastgibbs.load(folder / file)) for file in known if file.endswith(ending)}
    for name, case in CASES.items():
        if case.model not in saved:
            saved.add(case.model)
            model, X = case.train(case.make(), saved_items(case)), [case.items()[1], case.unseen_item]
            model.save(folder / f"{name}{ending}")
            given = {verb: [row.tolist() for row in rows] for verb, rows in answers(model, X).items()}
            known[f"{name}{ending}"] = {"n_iter_": model.n_iter_, "X": X, **given}
            lines = (f"{json.dumps(file)}: {json.dumps(entry)}" for file, entry in known.items())
            listing.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


def saved_items(case):
    """What a case's file is trained on, from format 2 on."""
    return case.items()[1:6]


if __name__ == "__main__":
    save_new_models()
    PAGE.write_text(page(), "utf-8")
