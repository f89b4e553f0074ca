"""Uploads that are merged by a part of the product's key overwrite rows which that key tells apart."""

from collections.abc import Iterator

from engine.manifests.models.inputs import FileUploadInput
from engine.manifests.partial import PartialDefinition
from engine.manifests.problems import Problem


def check(reading: PartialDefinition) -> Iterator[Problem]:
    for place, each in enumerate(reading.inputs):
        if not (isinstance(each, FileUploadInput) and each.key and each.ingestion_config.mode == "append"):
            continue
        if lacking := ", ".join(_lacking(reading, each)):
            at = reading.locate("inputs.yaml", "inputs", place, "ingestion_config", "primary_key")
            key = ", ".join(each.key)
            message = f"An uploaded row replaces the one with the same {key}, even if it differs in {lacking}."
            fix = (
                f"To keep both, add {lacking} to the input's primary key. "
                "If the product is live, deploy that alone, before you change the key of its columns."
            )
            yield Problem("narrow_upload_key", at, message, fix)


def _lacking(reading: PartialDefinition, upload: FileUploadInput) -> list[str]:
    """The upload's other columns in the output's key, if that key holds the upload's own."""
    if not (reading.output and len(reading.output.key) > len(upload.key) and (definition := reading.definition())):
        return []
    from engine.manifests.sql.copies import copied_columns  # sqlglot is slow to import

    # The second try is for `SELECT *`.
    copies = copied_columns(definition, {}) or copied_columns(definition, {upload.id: definition.output.names})
    key = {column for name, (source, column) in copies.items() if name in definition.output.key and source == upload.id}
    merged_by = set(map(str.lower, upload.key))
    return sorted(key - merged_by) if merged_by < key else []
