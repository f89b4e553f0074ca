"""A product's files: finding them on disk, and making them the same however they were saved."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from engine.manifests import limits, macros

Files = Mapping[str, str]

MANIFESTS = ("product.yaml", "inputs.yaml", "output.yaml", "serving.yaml", "quality.yaml", "compute.yaml")
SEEDS = "seeds"  # holds a file for an upload input, by its id
MAX_PREVIEWED_SEED = 32 * 2**20  # bytes. A larger upload has no checksum either
_LEVELS_WITHOUT_GIT = 3  # as from products/sales/orders
_IGNORED_FOLDERS = {"__pycache__", "__MACOSX", "node_modules", "venv"}


def is_product_file(path: str) -> bool:
    """Whether a file of a product's folder is deployed with it. Fixtures, notes and hidden files are not."""
    name = PurePosixPath(path)
    if any(map(_is_ignored, name.parts)) or name.parts[:1] == ("tests",):
        return False
    return name.suffix in (".sql", ".py") or (is_yaml(path) and len(name.parts) == 1)


def is_yaml(path: str) -> bool:
    """Accepts any case and a trailing `.txt`, as Windows may add, so that a misnamed manifest is reported."""
    return path.lower().removesuffix(".txt").endswith((".yaml", ".yml"))


def canonical_name(path: str) -> str:
    return path.removesuffix(".yml") + ".yaml" if path.endswith(".yml") else path


def decode(content: bytes) -> str:
    """Bytes that are not UTF-8 are kept, as surrogates, so that validation can name their line."""
    return content.decode(errors="surrogateescape")


def read_folder(path: Path) -> Files:
    """The product's own files, and the shared macro files that they need."""
    return with_shared_macros(path, _read_own_files(path))


def with_shared_macros(path: Path, files: dict[str, str]) -> Files:
    templates = [
        text
        for name, text in files.items()
        if canonical_name(name) == "quality.yaml" or (name.endswith(".sql") and not macros.is_macro_file(name))
    ]
    if not any("{{" in text or "{%" in text for text in templates):
        return files
    known = {name: decode(_read_file(file)) for name, file in _shared_macro_files(path).items()} | files
    return files | {name: known[name] for name in macros.files_needed(templates, known)}


def path_of(folder: Path, name: str) -> Path:
    """Where one of the files that `read_folder` gave is on disk."""
    is_shared = macros.is_macro_file(name) and not (folder / name).exists()
    if is_shared and (found := _shared_macro_files(folder).get(name)):
        return found if folder.is_absolute() else Path(os.path.relpath(found))
    return folder / name


def _shared_macro_files(folder: Path) -> dict[str, Path]:
    """From the `macros` folders above a product, up to its repository's root. Of two with one name, the nearer."""
    upwards = [folder.resolve(), *folder.resolve().parents]
    top = next((level for level, each in enumerate(upwards) if (each / ".git").exists()), _LEVELS_WITHOUT_GIT)
    return {
        (below / name).relative_to(parent).as_posix(): below / name
        for parent in reversed(upwards[1 : top + 1])
        for below, names in _walk(parent / macros.FOLDER, into_products=False)
        for name in names
        if name.endswith(".sql") and not _is_ignored(name) and (below / name).is_file()
    }


def _read_file(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(limits.FILE_BYTES.value + 1)


def _read_own_files(path: Path) -> dict[str, str]:
    """Stops reading just past a size limit, so that validation can still report which limit it was."""
    files, room = {}, limits.FOLDER_BYTES.value
    for folder, names in _walk(path, into_products=False):
        for name in names:
            relative = (folder / name).relative_to(path).as_posix()
            if is_product_file(relative) and (folder / name).is_file():
                content = _read_file(folder / name)
                files[relative], room = decode(content), room - len(content)
                if room < 0:
                    return files
    return files


def find_folders(path: Path) -> list[Path]:
    """The product folders at or below a path."""
    return [folder for folder, names in _walk(path, into_products=True) if _holds_product(names)]


def normalized(files: Files) -> dict[str, str]:
    return {path: re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")) for path, text in sorted(files.items())}


def digest_of(files: Files) -> str:
    """Equal for the same content, whatever the line ends, byte-order marks, leading `---` or `.yml`."""
    content = {
        canonical_name(path): text.removeprefix("---\n").rstrip("\n") for path, text in normalized(files).items()
    }
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _holds_product(names: list[str]) -> bool:
    return any(canonical_name(name) in MANIFESTS[:3] for name in names)


def _is_ignored(name: str) -> bool:
    return name.startswith(".") or name in _IGNORED_FOLDERS


def _walk(top: Path, *, into_products: bool) -> Iterator[tuple[Path, list[str]]]:
    for folder, below, names in os.walk(top):
        below[:] = sorted(name for name in below if not _is_ignored(name))
        if not into_products and Path(folder) != top and _holds_product(names):
            below.clear()
        else:
            yield Path(folder), sorted(names)
