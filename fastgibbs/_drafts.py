"""Writing a file so that it holds its old content or all of the new."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

StrPath = str | os.PathLike[str]


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yields a new file beside `path`, which takes its place if the block ends well."""
    target = Path(path).resolve()  # a link keeps pointing at the file
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot save to {path}: it is not an ordinary file. Name a file.")
    draft = target.with_name(f".{target.name[:48]}.{secrets.token_hex(4)}.tmp")
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("ab") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(draft)):
            raise
        raise OSError(error.errno, f"Cannot save: {os.strerror(error.errno)}", str(path)) from error
    finally:
        if draft.exists():
            draft.unlink()
