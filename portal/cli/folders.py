"""The product folders that a command is given: finding them, sending them to the portal, and writing to them."""

import codecs
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from portal.cli.client import Client
from portal.cli.git import repository_top
from portal.cli.output import CommandError

if TYPE_CHECKING:
    from engine.manifests import Definition

Files = Mapping[str, str]

_NEARBY_DEPTH = 4  # as to data/products/sales/orders


def find_products(paths: Iterable[Path]) -> list[Path]:
    """Each product folder at or below the paths, once."""
    from engine.manifests import find_folders

    found: dict[Path, Path] = {}
    for path in paths:
        if not (below := find_folders(path)):
            raise CommandError(f"There is no product in {path}: no folder there has a product.yaml.")
        found = {folder.resolve(): folder for folder in below} | found
    return sorted(found.values())


def nearby_products(folder: Path, names: Collection[str]) -> "dict[Path, Definition]":
    """The products of these names in the folder's git repository, or else below the current folder or its parent."""
    from engine.manifests import PartialDefinition, read_folder

    folder, here = folder.resolve(), Path.cwd()
    top = repository_top(folder) or (here if here in folder.parents else folder.parent)
    found = {}
    for depth in range(1, _NEARBY_DEPTH + 1) if names else ():
        for manifest in sorted(top.glob("[!.]*/" * depth + "product.y*ml")):
            if any(name.encode() in manifest.read_bytes() for name in names):
                definition = PartialDefinition(read_folder(manifest.parent)).definition()
                if definition and definition.name in names:
                    found[manifest.parent] = definition
    return found


def in_dependency_order(definitions: "Sequence[Definition]") -> list[tuple[int, dict[str, int]]]:
    """The position of each product, with those of the others that it reads."""
    from engine.manifests.multi_product import CycleProblem, LocalProducts

    local = LocalProducts(definitions)
    try:
        return [(place, local.upstreams(place)) for place in local.in_dependency_order()]
    except CycleProblem as cycle:
        raise CommandError(f"{cycle.message} {cycle.fix}") from None


def is_taken(folder: Path) -> bool:
    return folder.exists() and (not folder.is_dir() or any(folder.iterdir()))


def read_products(paths: Iterable[Path], *, refusal: str) -> dict[Path, Files]:
    """The files of each product, fit to be sent. `refusal` says what is left undone if they are not."""
    from engine.manifests import PartialDefinition, read_folder
    from engine.manifests.folders import path_of

    products = {folder: read_folder(folder) for folder in find_products(paths)}
    for folder, files in products.items():
        # JSON cannot carry what is not text, so the portal would never see these.
        if re.search("[\0\ud800-\udfff]", "".join([*files, *files.values()])):
            problems = PartialDefinition(files).problems
            errors = [{**each.as_json(), "file": str(path_of(folder, each.at.file))} for each in problems]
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
    from engine.manifests.folders import path_of

    for problem in problems:
        if "folder" in problem:
            problem["file"] = str(path_of(folders[problem["folder"]], problem["file"]))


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
