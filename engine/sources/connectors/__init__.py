"""The kinds of connection. To add one, write its module and name it here."""

from engine.sources.connectors.base import Connector, SourceTable
from engine.sources.connectors.uploads import Uploads

__all__ = ["CONNECTORS", "Connector", "SourceTable"]

CONNECTORS: dict[str, type[Connector]] = {
    "uploads": Uploads,
}
