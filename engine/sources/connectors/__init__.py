"""The kinds of connection. To add one, write its module and name it here."""

from engine.sources.connectors.base import Connector, SourceTable
from engine.sources.connectors.http import Http
from engine.sources.connectors.kafka import Kafka, Redpanda
from engine.sources.connectors.mysql import MySql
from engine.sources.connectors.postgres import Postgres
from engine.sources.connectors.s3 import S3
from engine.sources.connectors.uploads import Uploads

__all__ = ["CONNECTORS", "Connector", "SourceTable"]

CONNECTORS: dict[str, type[Connector]] = {
    "postgres": Postgres,
    "mysql": MySql,
    "kafka": Kafka,
    "redpanda": Redpanda,
    "http": Http,
    "s3": S3,
    "uploads": Uploads,
}
