"""Seeds: files that are kept beside a product, which `deploy --run` uploads to its inputs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from portal.cli.client import Client, route
from portal.cli.folders import Files
from portal.cli.output import CommandError, echo


@dataclass(frozen=True)
class Seed:
    product: str  # with its domain
    input_id: str
    file: Path


def find_seeds(products: Mapping[Path, Files]) -> Iterator[Seed]:
    from engine.manifests import FileUploadInput, PartialDefinition
    from engine.manifests.folders import SEEDS

    for folder, files in products.items():
        if not ((folder / SEEDS).is_dir() and (reading := PartialDefinition(files)).product):
            continue
        metadata = reading.product.metadata
        for each in (each for each in reading.inputs if isinstance(each, FileUploadInput)):
            if (file := folder / SEEDS / f"{each.id}.{each.ingestion_config.format}").is_file():
                if each.ingestion_config.mode == "append":
                    fix = "Give the input mode: replace, or send the file once with akili upload."
                    raise CommandError(f"{file} would be appended again by each deploy. {fix}")
                yield Seed(f"{metadata.domain}.{metadata.name}", each.id, file)


def load_seeds(client: Client, seeds: Sequence[Seed]) -> Any:
    """Upload them and, once none is rejected, start their products and all below."""
    uploads = []
    for seed in seeds:
        path = route("products", seed.product, "inputs", seed.input_id, "uploads")
        uploads.append((seed, path, client.upload(path, seed.file)))
    for seed, path, uploaded in uploads:
        if uploaded["run"]:  # a later run would succeed on the rows from before
            client.poll(
                route("runs", uploaded["run"]["id"]), until=lambda run: run["finished_at"] or run["waiting_for"]
            )
        if (stored := client.get(path + route(uploaded["id"])))["status"] == "rejected":
            raise CommandError(f"The products are live, but {seed.file} was rejected. {stored['error'] or ''}")
        echo(f"Uploaded {seed.file}.")
    return client.post("/runs", {"products": sorted({seed.product for seed in seeds}), "downstream": True})
