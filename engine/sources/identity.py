"""When two declarations of a connector input mean the same rows."""

import hashlib
import json

from engine.manifests import ConnectorInput

# A change to any of these is another source, whose rows must not be mixed with those stored.
_IDENTITY = {"table", "query", "cursor_field", "primary_key", "topic", "url"}
# These choose among a source's rows. Changing one keeps what is stored, but one table cannot follow two choices.
_SELECTION = ("path", "method", "body", "headers", "records_path")


def source_fingerprint(input: ConnectorInput) -> str:
    """A fingerprint that is the same for any two declarations of which one can carry on from the other's rows."""
    return epoch_of(input, resets=0)


def epoch_of(input: ConnectorInput, resets: int) -> str:
    """A fingerprint of the source and the number of resets. It is stored in the lake, so it must never change."""
    uploaded = input.ingestion_strategy == "file_upload"  # its files cannot be fetched again
    keys = _IDENTITY | {key for key in ("options", "envelope") if getattr(input.ingestion_config, key, None)}
    source = None if uploaded else [input.connector_ref, input.ingestion_config.model_dump(include=keys)]
    # Stored times do not say whether the source gave them a zone, so they cannot be moved to another.
    zone = [] if input.ingestion_config.timezone == "UTC" else [input.ingestion_config.timezone]
    return digest(input.ingestion_strategy, source, resets, *zone)


def write_rule_fingerprint(input: ConnectorInput) -> str:
    """A fingerprint of what a batch does to the stored rows. Majors share an input only if they agree on it."""
    config = input.ingestion_config
    selection = [] if input.ingestion_strategy == "file_upload" else [getattr(config, key, None) for key in _SELECTION]
    return digest(accumulates(input), input.key if accumulates(input) else (), selection)


def accumulates(input: ConnectorInput) -> bool:
    """Whether it keeps the rows of earlier batches that the source, or the latest file, no longer has."""
    config = input.ingestion_config
    match input.ingestion_strategy:
        case "file_upload":
            return getattr(config, "mode", None) == "append"
        case "full_refresh":
            return getattr(config, "only_new_files", False)
        case "incremental":
            return getattr(config, "deletes", None) != "apply"
        case "api_poll":
            return bool(input.key)
        case strategy:
            return strategy == "event"


def is_refetchable(input: ConnectorInput) -> bool:
    """Whether reading the source again gives every stored row back."""
    return input.ingestion_strategy != "file_upload" and not accumulates(input)


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
