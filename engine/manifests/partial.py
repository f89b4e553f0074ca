"""Reads as much of each manifest as can be read, so that one mistake does not hide the next."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import TypeVar, get_args

from pydantic import ValidationError

from engine.manifests import limits, rendering
from engine.manifests.column_types import ColumnType
from engine.manifests.definition import Definition, complete_compute, locate
from engine.manifests.document import Document, PathStep, read_document
from engine.manifests.field_errors import distinct_mistakes, field_errors
from engine.manifests.folders import MANIFESTS, Files, canonical_name, is_product_file, is_yaml, normalized
from engine.manifests.models.compute import Compute
from engine.manifests.models.fields import Manifest, is_safe_path
from engine.manifests.models.inputs import Inputs
from engine.manifests.models.output import Output
from engine.manifests.models.product import Product
from engine.manifests.models.quality import Quality
from engine.manifests.models.serving import Serving, serving_model
from engine.manifests.problems import MAX_PROBLEMS, Location, Problem, closest_match, quoted
from engine.manifests.rendered import LOGIC, Renderings
from engine.manifests.yaml_errors import paste_artifact

M = TypeVar("M", bound=Manifest)

MODELS: dict[str, type[Manifest]] = dict(
    zip(MANIFESTS, (Product, Inputs, Output, Serving, Quality, Compute), strict=True)
)
_LIST_LIMITS = {"schema": limits.COLUMNS, "checks": limits.CHECKS, "inputs": limits.INPUTS}
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def kind_of(model: type[Manifest]) -> str:
    return str(get_args(model.model_fields["kind"].annotation)[0])


class PartialDefinition:
    """Each manifest with its faulty parts left out, or None where nothing usable remains."""

    def __init__(self, files: Files, *, stored: bool = False, renderings: Renderings | None = None) -> None:
        """Files that are `stored` were deployed before, and may name a store that is no longer installed.

        With the `renderings` of that deploy, no template is rendered again.
        """
        self._stored_renderings = renderings
        self.problems: list[Problem] = []
        self.documents: dict[str, Document] = {}  # without their faulty parts, like the models
        self.raw_documents: dict[str, Document] = {}
        self.paths = set(files)
        self.files = dict(sorted(self._readable(files)))

        self.product = self._manifest(Product)
        inputs = self._manifest(Inputs)
        self.inputs = inputs.with_defaults() if inputs else ()
        self.output = self._manifest(Output)
        self.serving = self._manifest(serving_model(stored=stored))
        self.quality = self._manifest(Quality)
        compute = self._manifest(Compute)
        self.compute = compute and complete_compute(compute, self.files)

    def definition(self) -> Definition | None:
        if self.problems or not (self.product and self.output and self.serving and self.quality and self.compute):
            return None
        if self.compute.entrypoint not in self.files or isinstance(self.renderings, Problem):
            return None
        serving = self.serving.with_defaults(self.output)
        quality = self.quality.model_copy(update={"checks": rendering.rendered_checks(self.quality, self.renderings)})
        manifests = (self.product, self.inputs, self.output, serving, quality, self.compute)
        return Definition(*manifests, self.files, self.documents, self.renderings)

    @cached_property
    def renderings(self) -> Renderings | Problem:
        """What the templates give, or why one of them gives nothing."""
        if self._stored_renderings is not None:
            return self._stored_renderings
        return rendering.render_templates(self.files, self.documents, self.compute, self.quality)

    @property
    def logic(self) -> str | None:
        """As `Definition.logic`. None if the file is missing, or cannot be rendered."""
        if not self.compute or isinstance(self.renderings, Problem):
            return None
        return self.renderings[LOGIC].sql if LOGIC in self.renderings else self.files.get(self.compute.entrypoint)

    def locate(self, manifest: str, *path: PathStep) -> Location:
        return locate(self.documents, manifest, *path)

    def written(self, manifest: str, *path: PathStep) -> str | None:
        """A field's text, whether or not it or its manifest is valid."""
        node = self.raw_documents[manifest].find(*path) if manifest in self.raw_documents else None
        return node.text if node else None

    def is_intact(self, manifest: str, *path: PathStep) -> bool:
        """Whether a manifest or field was read in full, so that anything absent from it is really missing."""
        return not self.has_unreadable_part(self.locate(manifest, *path))

    def has_all_items(self, manifest: str, key: str) -> bool:
        """Whether every item of a list could be read, if only in part."""
        lists = [
            each[manifest].find(key) for each in (self.documents, self.raw_documents) if manifest in self.documents
        ]
        return len({len(node.children) for node in lists if node}) == 1

    def has_unreadable_part(self, at: Location) -> bool:
        return (canonical_name(at.file), at.field) in self._unreadable_fields

    @cached_property
    def _unreadable_fields(self) -> set[tuple[str, str]]:
        """Each faulty field, and everything around it."""
        return {
            (canonical_name(problem.at.file), problem.at.field[:end])
            for problem in self.problems
            for end, mark in enumerate(f"{problem.at.field}.")
            if mark in ".[" or end == 0
        }

    @cached_property
    def column_names(self) -> dict[str, None]:
        """Every column that output.yaml names, in order, including those that are faulty otherwise."""
        schema = self.raw_documents["output.yaml"].find("schema") if "output.yaml" in self.raw_documents else None
        names = (column.children.get("name") for column in schema.children.values()) if schema else ()
        return dict.fromkeys(name.text for name in names if name and name.text)

    @cached_property
    def column_types(self) -> dict[str, ColumnType]:
        return {column.name: column.type for column in self.output.columns} if self.output else {}

    def _readable(self, files: Files) -> Iterator[tuple[str, str]]:
        files = {path: text for path, text in files.items() if is_product_file(path) or not is_safe_path(path)}
        unfit = file_problems(files)
        self.problems += unfit
        if _is_too_large(files):
            return
        refused = {problem.at.file for problem in unfit}
        for path, text in files.items():
            if path in refused or not is_safe_path(path):
                continue
            if path != canonical_name(path) and canonical_name(path) in files:
                message = f"Both {path} and {canonical_name(path)} are there."
                self._report("repeated_file", Location(path), message, "Keep one of the two.")
            elif is_yaml(path) and canonical_name(path) not in MANIFESTS:
                self._report_misnamed_manifest(path, text)
            else:
                yield from normalized({path: text}).items()

    def _report_misnamed_manifest(self, path: str, text: str) -> None:
        """A misnamed quality.yaml must not pass as no checks at all. Other tools' YAML is left alone."""
        if "akili/v1" in text:
            name = closest_match(canonical_name(path), MANIFESTS) or f"one of {', '.join(MANIFESTS)}"
            message = f"{quoted(path)} is not the name of a manifest."
            self._report("unknown_file", Location(path), message, f"Rename it to {name}, or remove it.")

    def _manifest(self, model: type[M]) -> M | None:
        name = next(name for name in MODELS if issubclass(model, MODELS[name]))
        path = next((path for path in (name, name.removesuffix("aml") + "ml") if path in self.paths), None)
        if path is None:
            if issubclass(model, Serving | Quality | Compute):
                return model.model_validate({"apiVersion": "akili/v1", "kind": kind_of(model)})
            fix = f"Add it, starting with apiVersion: akili/v1 and kind: {kind_of(model)}."
            self._report("missing_file", Location(name), f"{name} is missing.", fix)
        if path is None or path not in self.files:
            return None
        earlier = len(self.problems)
        manifest = self._read(name, path, model)
        if self.problems[earlier:] and (mark := paste_artifact(path, self.files[path])):
            self.problems[earlier:] = [mark]
            self.documents.pop(name, None)
            return None
        return manifest

    def _read(self, name: str, path: str, model: type[M]) -> M | None:
        document, problems = read_document(path, self.files[path])
        self.problems += problems
        if document is None or not self._within_limits(document):
            return None
        self.raw_documents[name] = document
        return self._validate_dropping_errors(name, model, document)

    def _within_limits(self, document: Document) -> bool:
        for key, limit in _LIST_LIMITS.items():
            if (node := document.find(key)) and len(node.children) > limit.value:
                self.problems.append(limit.exceeded_error("The product").at(document.locate(key)))
                return False
        return True

    def _validate_dropping_errors(self, name: str, model: type[M], document: Document) -> M | None:
        while True:
            try:
                manifest = model.model_validate(document.root.plain())
            except ValidationError as error:
                faults = list(field_errors(error, model, document))
            else:
                self.documents[name] = document
                return manifest
            # Report the first round only: later errors are caused by the parts that it removed.
            if document is self.raw_documents[name]:
                self.problems += distinct_mistakes(faults)
            removable = all(fault.path and document.find(*fault.path) for fault in faults)
            if not removable or len(faults) >= MAX_PROBLEMS // 2:
                return None
            document = document.without([fault.path for fault in faults])

    def _report(self, code: str, at: Location, message: str, fix: str) -> None:
        self.problems.append(Problem(code, at, message, fix))


def file_problems(files: Files) -> list[Problem]:
    """Problems of size, path or encoding, which prevent storing the files whatever their content."""
    if _is_too_large(files):
        return [limits.FOLDER_BYTES.exceeded_error("The product's folder").at(Location(MANIFESTS[0]))]
    problems = []
    for path, text in files.items():
        if not is_safe_path(path):
            shown, fix = ascii(path[:100]), "Name it from the product's folder down, with / and without .."
            problems.append(Problem("invalid_path", Location(shown[1:-1]), f"{shown} is not a file's path.", fix))
        elif _size(text) > limits.FILE_BYTES.value:
            problems.append(limits.FILE_BYTES.exceeded_error("The file").at(Location(path)))
        elif bad := _NOT_TEXT.search(text):
            at = Location(path, text.count("\n", 0, bad.start()) + 1)
            problems.append(Problem("not_utf8", at, "This line is not UTF-8 text.", "Save the file as UTF-8."))
    return problems


def _is_too_large(files: Files) -> bool:
    return sum(len(path) + _size(text) for path, text in files.items()) > limits.FOLDER_BYTES.value


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
