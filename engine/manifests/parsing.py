"""From a product's files to its Definition, or to everything that is wrong with them."""

from dataclasses import dataclass
from functools import lru_cache

from pydantic import ValidationError

from engine.manifests.definition import Definition, complete_compute, complete_serving
from engine.manifests.document import read_document
from engine.manifests.folders import Files, normalized, usual_name
from engine.manifests.models.compute import Compute
from engine.manifests.models.inputs import Inputs
from engine.manifests.models.output import Output
from engine.manifests.models.product import Product
from engine.manifests.models.quality import Quality
from engine.manifests.models.serving import Serving
from engine.manifests.problems import Location, Problem

KINDS = {
    "product": Product,
    "inputs": Inputs,
    "output": Output,
    "serving": Serving,
    "quality": Quality,
    "compute": Compute,
}


@dataclass(frozen=True)
class Parsed:
    definition: Definition | None
    problems: list[Problem]


def parse(files: Files) -> Parsed:
    files = normalized(files)
    texts = {usual_name(path): (path, text) for path, text in files.items()}
    problems, models, documents = [], {}, {}
    for stem, model in KINDS.items():
        name = f"{stem}.yaml"
        if name not in texts:
            if model in (Product, Inputs, Output):
                problems.append(Problem("missing_file", Location(name), f"{name} is missing.", "Add it."))
            else:
                models[stem] = model.model_validate({"apiVersion": "akili/v1", "kind": model.__name__})
            continue
        document, found = read_document(*texts[name])
        problems += found
        if document:
            documents[name] = document
            try:
                models[stem] = model.model_validate(document.root.plain())
            except ValidationError as error:
                problems += [
                    Problem("invalid_value", document.locate(*e["loc"]), e["msg"], "Correct it.")
                    for e in error.errors()
                ]
    if problems:
        return Parsed(None, problems)
    return Parsed(
        Definition(
            models["product"],
            models["inputs"].with_defaults(),
            models["output"],
            complete_serving(models["serving"], models["output"]),
            models["quality"],
            complete_compute(models["compute"], files),
            files,
            documents,
        ),
        [],
    )


def load(files: Files) -> Definition:
    return _load(tuple(sorted(files.items())))


@lru_cache(maxsize=512)
def _load(files: tuple[tuple[str, str], ...]) -> Definition:
    parsed = parse(dict(files))
    if parsed.definition is None:
        raise ValueError("\n".join(map(str, parsed.problems)))
    return parsed.definition
