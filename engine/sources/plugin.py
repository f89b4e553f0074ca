"""Everything that a source plug-in needs to import. The rest of `engine` may change in any release."""

from engine.addresses import AddressGuard
from engine.manifests import ConnectorInput
from engine.sources.connectors.base import Connector, Host, Incompatibility, Line, Options, SourceTable, WebAddress
from engine.sources.errors import InputRejected, InputUnavailable
from engine.sources.loads import DELETED, FetchRequest, Load, SourceLag
from engine.sources.steps import Step
from engine.sources.unreachable import unreachable
from engine.sources.values.record_buffer import read_records

__all__ = [
    "DELETED",
    "AddressGuard",
    "Connector",
    "ConnectorInput",
    "FetchRequest",
    "Host",
    "Incompatibility",
    "InputRejected",
    "InputUnavailable",
    "Line",
    "Load",
    "Options",
    "SourceLag",
    "SourceTable",
    "Step",
    "WebAddress",
    "read_records",
    "unreachable",
]
