"""What a connector is asked for, by a load or by a preview."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa
from django.utils import timezone

from engine import retention
from engine.manifests import ConnectorInput, Definition
from engine.manifests.arrow import schema_of
from engine.manifests.required_columns import columns_needed
from engine.sources.loads import FetchRequest


def fetch_for(definitions: Sequence[Definition], input: ConnectorInput, scratch: Path) -> FetchRequest:
    """A request for all of an input's rows, on behalf of the majors that read it, newest first."""
    now = timezone.now()

    def needed(names: Sequence[str]) -> set[str]:
        return {name for each in definitions for name in columns_needed(each, input.id, names, names)}

    expired = partial(retention.expired_in_input, definitions, input.id, now=now)
    hints = {field.name: field for each in reversed(definitions) for field in schema_of(each.output)}
    return FetchRequest(
        input, "akili_preview", now, scratch, pa.schema(hints.values()), expired=expired, columns_needed=needed
    )
