from engine.sources.errors import InputRejected, InputUnavailable
from products.ingest.actions.ingesting import Ingested, ingest
from products.ingest.actions.uploading import store_upload

__all__ = ["Ingested", "InputRejected", "InputUnavailable", "ingest", "store_upload"]
