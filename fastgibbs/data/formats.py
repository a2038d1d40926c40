"""The formats that documents come in, and how a file's name tells them apart."""

from pathlib import Path

from fastgibbs._drafts import StrPath
from fastgibbs.data.files import name_of, suffix_of

KINDS = ("documents", "sentences", "pairs")  # of items, by the family of models that reads them
TABLES = ("csv", "tsv", "xlsx", "jsonl")
TEXT_FORMATS = ("folder", "lines", *TABLES, "conllu")
COUNT_FORMATS = ("lda-c", "uci", "matrix-market")
SENTENCE_FORMATS = ("text", "columns", "conllu")

_BY_SUFFIX = {
    ".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".xlsx": "xlsx", ".xlsm": "xlsx", ".jsonl": "jsonl",
    ".ndjson": "jsonl", ".json": "jsonl", ".conllu": "conllu", ".dat": "lda-c", ".ldac": "lda-c",
    ".lda-c": "lda-c", ".uci": "uci", ".mtx": "matrix-market", ".mm": "matrix-market",
}  # fmt: skip
_ADVICE = {
    **dict.fromkeys([".xls", ".xlsb", ".ods", ".numbers", ".parquet"], "Save it as CSV or XLSX"),
    **dict.fromkeys([".doc", ".docx", ".odt", ".pdf", ".rtf"], "Save it as plain text"),
    **dict.fromkeys([".zip", ".tar", ".tgz", ".bz2", ".xz", ".7z"], "Unpack it first"),
    ".npz": "Write it as Matrix Market, with scipy.io.mmwrite",
    ".fgm": "It is a model, which goes after --load",
}


def guess_format(path: StrPath, names_columns: bool = False) -> str:
    suffix = suffix_of(path)
    if Path(path).is_dir():
        return "folder"
    if suffix in _ADVICE:
        raise ValueError(f"{name_of(path)} is a {suffix} file, which is not read. {_ADVICE[suffix]}.")
    if suffix not in _BY_SUFFIX and Path(path).name.lower().startswith("docword"):
        return "uci"
    return _BY_SUFFIX.get(suffix, "csv" if names_columns else "lines")
