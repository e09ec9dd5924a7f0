"""Finds the format of a file or folder and hands it to the reader of that format."""

import gzip
import io
import os
import re
import sys
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path

from stepward.data.readers.arrow import as_input_error, is_saved_set, read_parquet, read_saved_set, saved_splits
from stepward.data.readers.delimited import read_delimited
from stepward.data.readers.json_text import read_json
from stepward.data.readers.row import Row
from stepward.errors import InputError
from stepward.utils.encoding import decode
from stepward.utils.limits import MAX_FILE_BYTES, require_file_fits

_JSON = (".jsonl", ".ndjson", ".json")
_TABLES = (".csv", ".tsv")
_READ = (*_JSON, *_TABLES, ".xlsx", ".xlsm", ".parquet")
_REFUSED = {
    **dict.fromkeys(
        (".pkl", ".pickle", ".pt", ".pth", ".joblib", ".npy", ".npz"),
        "may hold a pickle, which can run code and is never loaded. Export it as JSON Lines",
    ),
    **dict.fromkeys(
        (".zip", ".tar", ".tgz", ".7z", ".rar", ".bz2", ".xz", ".zst"),
        "is an archive. Unpack it, and name the file or folder inside",
    ),
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), "is not read in this format. Save it as .xlsx"),
    ".arrow": "is part of a saved data set. Name its folder",
}
SUFFIXES = (*_READ, *_REFUSED, ".txt", ".gz")
_CODE_FENCE = re.compile(r"```\w*(?=\n)")
_BRACKET = re.compile(r"\s*[\[{]")
_OBJECTS = re.compile(r'[\s\[]*+\{\s*"')
_SPLIT = re.compile(r"(?:^|[-_./])(train|test|validation|valid|val|dev)(?=[-_./])")


def read_rows(path: str | Path) -> Iterator[Row]:
    """The rows of a file, a folder of files or a saved data set, in order. "-" is standard input."""
    if str(path) == "-":
        name = "standard input"
        return _read_bytes(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), name, suffix="")
    path = local_path(path)
    try:
        return _read_folder(path) if path.is_dir() else _read_file(path)
    except (FileNotFoundError, NotADirectoryError):
        nearby = get_close_matches(path.name, [other.name for other in path.parent.glob("*")], n=1)
        fix = f"Did you mean {path.with_name(nearby[0])}?" if nearby else "Check the path."
        raise InputError(f"{path}: no such file or folder. {fix}") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check its path and permissions.") from None


def local_path(path: str | Path) -> Path:
    if not str(path).strip():
        raise InputError("The path is empty. Name a file or a folder.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser fails on a name like ~draft.csv)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _read_file(path: Path) -> Iterator[Row]:
    size, suffix = path.stat().st_size, _suffix(path)
    if suffix in _REFUSED:
        raise InputError(f"{path} {_REFUSED[suffix]}.")
    require_file_fits(str(path), size)
    with path.open("rb") as stream:  # a pipe has no size to check beforehand
        return _read_bytes(stream.read(size or MAX_FILE_BYTES + 1), str(path), suffix)


def _read_bytes(data: bytes, name: str, suffix: str) -> Iterator[Row]:
    """The content decides before the suffix, so that a pipe or a misnamed file reads too."""
    if data.startswith(b"\x1f\x8b"):
        with as_input_error(f"{name}: the gzip file is damaged", "Download or pack it again."):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
    require_file_fits(name, len(data))
    if data.startswith(b"PAR1\x15") or suffix == ".parquet":
        return read_parquet(data, name)
    if data.startswith(b"PK\x03\x04") or suffix in (".xlsx", ".xlsm"):
        from stepward.data.readers.excel import read_excel

        return read_excel(data, name)
    text = decode(data).removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        raise InputError(f"{name} holds NUL characters, so it is no text that can be read. Save the file as UTF-8.")
    if text.startswith("version https://git-lfs"):
        raise InputError(f"{name} is a Git LFS pointer, not the data. Fetch that with `git lfs pull`.")
    if (fence := _CODE_FENCE.match(text)) and text.rstrip().endswith("\n```"):  # as copied from a chat
        text = text[fence.end() :].rstrip().removesuffix("```")
    if suffix in _JSON or (_OBJECTS if suffix in _TABLES else _BRACKET).match(text):
        return read_json(text, name)
    return read_delimited(text, name)


def _read_folder(folder: Path) -> Iterator[Row]:
    if is_saved_set(folder):
        return read_saved_set(folder)
    if splits := saved_splits(folder):
        _require_one_split(folder, splits)
        return read_saved_set(folder / splits[0])
    found = (path.relative_to(folder) for path in folder.rglob("*") if _suffix(path) in _READ and path.is_file())
    files = sorted((file for file in found if not _is_hidden(file)), key=_natural_order)
    if not files:
        raise InputError(f"{folder} holds no data files. Add some that end in one of: {', '.join(_READ)}.")
    _require_one_split(folder, [split[1] for file in files if (split := _SPLIT.search(file.as_posix().lower()))])
    return (row for file in files for row in read_rows(folder / file))


def _require_one_split(folder: Path, splits: list[str]) -> None:
    """Reading them together would put test problems among the training ones."""
    if len(set(splits)) > 1:
        names = " and ".join(sorted(set(splits)))
        raise InputError(f"{folder} holds the splits {names}. Name the file or subfolder of one of them.")


def _is_hidden(file: Path) -> bool:
    return any(part.startswith((".", "~$", "__MACOSX", "dataset_info")) for part in file.parts)


def _natural_order(file: Path) -> str:
    """2.json comes before 10.json."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.as_posix())
