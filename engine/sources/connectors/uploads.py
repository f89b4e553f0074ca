"""The built-in connection. Its files are handed to the portal, so there is nothing to reach."""

from pathlib import Path

import pyarrow as pa

from engine.addresses import AddressGuard
from engine.manifests import FileUploadConfig, FileUploadInput
from engine.sources.connectors.base import Connector
from engine.sources.files import read_file
from engine.sources.files.appending import in_stored_types
from engine.sources.loads import FetchRequest, Load


class Uploads(Connector):
    label = "Uploads"
    strategies = ("file_upload",)
    ingestion_keys = tuple(FileUploadConfig.model_fields)

    def test(self, guard: AddressGuard) -> str:
        return "Built in."


def load_of(path: Path, fetch: FetchRequest) -> Load:
    """An uploaded file as a load."""
    assert isinstance(fetch.input, FileUploadInput)
    config = fetch.input.ingestion_config
    earlier = fetch.stored() if config.mode == "append" else None

    def read(fetch: FetchRequest) -> pa.RecordBatchReader:
        assert isinstance(fetch.input, FileUploadInput)
        return read_file(
            path,
            format=config.format,
            config=fetch.input.ingestion_config,
            hints=fetch.hints,
            scratch=fetch.scratch,
            require_declared=fetch.requires_declared,
        )

    rows = in_stored_types(earlier, fetch, read)
    if config.mode == "append" and config.primary_key:
        return Load("merge", rows)
    return Load("append" if earlier else "replace", rows)
