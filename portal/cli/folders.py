"""The product folders that a command is given: finding them, sending them to the portal, and writing to them."""

import codecs
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from portal.cli.client import Client
from portal.cli.output import CommandError

Files = Mapping[str, str]


def find_products(paths: Iterable[Path]) -> list[Path]:
    """Each product folder at or below the paths, once."""
    from engine.manifests import find_folders

    found: dict[Path, Path] = {}
    for path in paths:
        if not (below := find_folders(path)):
            raise CommandError(f"There is no product in {path}: no folder there has a product.yaml.")
        found = {folder.resolve(): folder for folder in below} | found
    return sorted(found.values())


def read_products(paths: Iterable[Path], *, refusal: str) -> dict[Path, Files]:
    """The files of each product, fit to be sent. `refusal` says what is left undone if they are not."""
    from engine.manifests import PartialDefinition, read_folder

    products = {folder: read_folder(folder) for folder in find_products(paths)}
    for folder, files in products.items():
        # JSON cannot carry what is not text, so the portal would never see these.
        if re.search("[\0\ud800-\udfff]", "".join([*files, *files.values()])):
            problems = PartialDefinition(files).problems
            errors = [{**each.as_json(), "file": str(folder / each.at.file)} for each in problems]
            raise CommandError(refusal, {"detail": refusal, "errors": errors})
    return products


def post_products(client: Client, path: str, body: object, folders: Sequence[Path], *, refusal: str) -> Any:
    """If the portal refuses the files, its errors name them by their local paths."""
    try:
        return client.post(path, body)
    except CommandError as failure:
        if errors := failure.problem.get("errors"):
            use_local_paths(errors, folders)
            raise CommandError(refusal, failure.problem) from None
        raise


def use_local_paths(problems: list[dict[str, Any]], folders: Sequence[Path]) -> None:
    """Prefix each problem's file with the local folder that it came from."""
    for problem in problems:
        if "folder" in problem:
            problem["file"] = str(folders[problem["folder"]] / problem["file"])


def write_files(folder: Path, files: Files) -> None:
    """A file that is there keeps its line ends and its byte-order mark."""
    try:
        for name, text in files.items():
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            before = path.read_bytes() if path.exists() else b""
            encoding = "utf-8-sig" if before.startswith(codecs.BOM_UTF8) else "utf-8"
            path.write_text(text, encoding=encoding, newline="\r\n" if b"\r\n" in before else "\n")
    except OSError as error:
        raise CommandError(f"{folder} cannot be written: {error.strerror}.") from None
