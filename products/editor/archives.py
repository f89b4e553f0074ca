"""A product's files into and out of the browser: as a zip, as loose files, or as pasted text."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import IO

from django.core.files.uploadedfile import UploadedFile

from engine.manifests import MANIFESTS, Files, limits
from engine.manifests.folders import canonical_name, decode, is_product_file, normalized
from engine.manifests.models.compute import ENTRYPOINTS
from engine.manifests.partial import MODELS, kind_of
from tenants.errors import Invalid


def to_zip(name: str, files: Files) -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        for path, text in sorted(files.items()):
            writer.writestr(f"{name}/{path}", text)
    return archive.getvalue()


def from_uploads(uploads: Iterable[UploadedFile[bytes]]) -> Files:
    """A browser gives loose files without their folders, so code is put where the manifests look for it."""
    found: list[tuple[str, str]] = []
    for upload in uploads:
        name = upload.name or ""
        if name.lower().endswith(".zip"):
            found += _read_zip(upload)
        elif is_product_file(name):
            found.append((name, _read_text(upload)))
        else:
            raise Invalid(f"{name} is no manifest, SQL or Python file. To start from data, choose “From a file”.")
    manifests = "\n".join(text for path, text in found if canonical_name(path) in MANIFESTS)
    return _reject_duplicates((_path_for_loose_file(path, text, manifests), text) for path, text in found)


def from_pasted(manifests: str, logic: str) -> Files:
    """Each manifest starts at its `apiVersion`, or at the comments just above it, and is named by its `kind`."""
    names = {kind_of(model): name for name, model in MODELS.items()}
    text = normalized({"": manifests})[""]
    pieces = re.split(r"^(?:---|```\w*) *$", text, flags=re.MULTILINE)
    found = []
    for piece in (piece for whole in pieces for piece in _split_manifests(whole)):
        kind = re.search(r"""^kind: *["']?(\w+)""", piece, re.MULTILINE)
        if not kind or kind[1] not in names:
            start = piece.strip().split("\n")[0][:60]
            raise Invalid(f"The part that starts “{start}” needs a kind: {', '.join(names)}.")
        found.append((names[kind[1]], piece.strip() + "\n"))
    logic = re.sub(r"\A```\w*\s*?\n|\n```\s*\Z", "", logic)
    if logic.strip():
        runtime = "python" if re.search(r"^def transform\(", logic, re.MULTILINE) else "sql"
        path = _path_for_loose_file(PurePosixPath(ENTRYPOINTS[runtime]).name, logic, text)
        found.append((path, logic.rstrip() + "\n"))
    return _reject_duplicates(found)


def _split_manifests(text: str) -> Iterator[str]:
    lines = text.split("\n")
    starts = [number for number, line in enumerate(lines) if line.startswith("apiVersion:")][1:]
    for index, start in enumerate(starts):
        while lines[start - 1].startswith("#"):
            start -= 1
        starts[index] = start
    for start, end in zip([0, *starts], [*starts, len(lines)], strict=True):
        if any(line.strip() and not line.startswith("#") for line in lines[start:end]):
            yield "\n".join(lines[start:end])


def _path_for_loose_file(path: str, text: str, manifests: str) -> str:
    if "/" in path or not path.endswith((".sql", ".py")):
        return path
    named = re.findall(r"""entrypoint: *["']?(?:\./)?([^\s"',}]+)""", manifests)
    if match := next((each for each in named if PurePosixPath(each).name == path), None):
        return str(match)
    if re.match(r"(?:\s|\{#(?>.*?#\}))*+\{%-?\s*macro\b", text, re.DOTALL) and path != "transform.sql":
        return f"macros/{path}"
    return f"checks/{path}" if re.search(r"^def check\(", text, re.MULTILINE) else f"logic/{path}"


def _read_zip(upload: UploadedFile[bytes]) -> list[tuple[str, str]]:
    _require_within_limit(upload.size or 0, str(upload.name))  # its list of entries is read whole
    try:
        with zipfile.ZipFile(upload) as archive:
            entries = [(entry.filename.replace("\\", "/"), entry) for entry in archive.infolist()]
            roots = {
                path.removesuffix(PurePosixPath(path).name)
                for path, _ in entries
                if canonical_name(PurePosixPath(path).name) == MANIFESTS[0]
            }
            if len(roots) != 1:
                many = f"{len(roots)} products. Import one at a time, or deploy them together with akili deploy."
                raise Invalid(f"{upload.name} holds {many if roots else 'no product.yaml.'}")
            (root,) = roots
            inside = [(path.removeprefix(root), entry) for path, entry in entries if path.startswith(root)]
            wanted = [(path, entry) for path, entry in inside if is_product_file(path) and not entry.is_dir()]
            size = sum(len(path) + entry.file_size for path, entry in wanted)
            _require_within_limit(size, f"Unpacked, {upload.name}")
            # zipfile unpacks the other methods with no bound, whatever size the archive gives.
            if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for _, entry in wanted):
                raise Invalid(f"{upload.name} is packed by an unusual method. Save it as an ordinary zip.")
            return [(path, _read_text(archive.open(entry))) for path, entry in wanted]
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError) as error:
        raise Invalid(f"{upload.name} cannot be unpacked: it is damaged, or has a password.") from error


def _require_within_limit(size: int, subject: str) -> None:
    if size > limits.FOLDER_BYTES.value:
        refusal = limits.FOLDER_BYTES.exceeded_error(subject)
        raise Invalid(f"{refusal.message} {refusal.fix}")


def _read_text(file: IO[bytes] | UploadedFile[bytes]) -> str:
    return decode(file.read(limits.FILE_BYTES.value + 1))


def _reject_duplicates(found: Iterable[tuple[str, str]]) -> Files:
    files: dict[str, str] = {}
    for path, text in found:
        if path in files:
            raise Invalid(f"{path} is there twice. Give the files of one product.")
        files[path] = text
    return files
