"""The shape of the package: the one way that imports go, and limits that keep a model easy to follow."""

import ast
import graphlib
from collections import Counter
from pathlib import Path

import pytest

import fastgibbs
from fastgibbs._loading import MODELS

PACKAGE = Path(fastgibbs.__file__).parent
FAMILIES = ("topics", "sequences", "segmentation", "alignment", "grammar", "meaning")

# A module may import those of its own package, and of the layers above it here.
LAYERS = [
    "_version _kernels _checks",
    "_system",
    "_io",
    "_training",
    "data",
    "_reading",
    "_trees",
    "_inference text metrics readers",
    "_estimator _corpora lattices",
    "_diagnostics custom",
    "topics sequences alignment grammar",
    "segmentation meaning",  # which build on those
    "report plots tables dask",
    "__init__ interop",
    "_loading",
    "cli",
    "__main__",
]


def module_name(path):
    return ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__")


SOURCES = {module_name(path): path.read_text("utf-8") for path in PACKAGE.rglob("*.py")}


def imports(source):
    """The modules that the source imports anywhere: in functions and for type checking too."""
    for node in ast.walk(ast.parse(source)):
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            top, _, name = (prefix + alias.name).partition(".")
            while name and name not in SOURCES:
                name = name.rpartition(".")[0]
            if top == "fastgibbs":
                yield name or "__init__"


# The package's own __init__.py imports nothing until a name is asked for.
IMPORTS = {name: set(imports(source)) - {name} for name, source in SOURCES.items() if name != "__init__"}


def test_every_kind_of_import_is_seen():
    source = "def f():\n    from fastgibbs import cli, LDA\nimport fastgibbs.data.corpus, numpy"
    assert set(imports(source)) == {"cli", "__init__", "data.corpus"}


def test_imports_go_one_way():
    depths = {part: depth for depth, layer in enumerate(LAYERS) for part in layer.split()}
    parts = {(name.split(".")[0], other.split(".")[0], name) for name in IMPORTS for other in IMPORTS[name]}
    assert not [(name, other) for own, other, name in parts if own != other and depths[other] >= depths[own]]


def test_imports_have_no_cycle():
    graphlib.TopologicalSorter(IMPORTS).prepare()  # which raises CycleError, and names the modules
    assert len(IMPORTS) > 100


def test_what_a_family_shares_imports_none_of_its_models():
    shared = [name for name in IMPORTS if name.startswith(FAMILIES) and "._" in name]
    of_models = {name for name in IMPORTS if name.startswith(FAMILIES) and "." in name and "._" not in name}
    wrong = {name: IMPORTS[name] & of_models for name in shared if IMPORTS[name] & of_models}
    assert wrong == {"topics._results.selection": {"topics.lda.model"}}  # LDA is its default estimator


@pytest.mark.parametrize("model", MODELS)
def test_a_model_is_made_of_five_classes_at_most(model):
    assert sum(base.__module__.startswith("fastgibbs") for base in model.__mro__) <= 5


def test_folders_stay_small():
    assert max(Counter(path.parent for path in PACKAGE.rglob("*.py")).values()) <= 25
    assert len(list(PACKAGE.glob("_[a-z]*.py"))) <= 3
