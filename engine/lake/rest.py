"""pyiceberg's REST catalog, with a limit on each call, and with files reached through pyarrow whatever it advises."""

from functools import lru_cache
from typing import Any

from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.io import S3_ACCESS_KEY_ID, S3_SESSION_TOKEN, FileIO
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.typedef import EMPTY_DICT, Properties
from requests import PreparedRequest, Response, Session

_TIMEOUT = (5, 60)  # seconds to connect, and to answer. A commit waits with its run's row locked.


class Rest(RestCatalog):
    def __init__(self, name: str, **properties: Any) -> None:
        self._own = _of_storage(properties)
        # One for as long as the credentials stay the same, since it holds connections, and manifests are cached by it.
        self._file_io = lru_cache(maxsize=32)(lambda chosen: PyArrowFileIO(dict(chosen)))
        super().__init__(name, **properties)

    def _config_headers(self, session: Session) -> None:
        """Each session comes here before its first call, which may be for a token."""
        super()._config_headers(session)
        send = session.send

        def send_in_time(request: PreparedRequest, **options: Any) -> Response:
            return send(request, **options | {"timeout": _TIMEOUT})

        session.send = send_in_time  # type: ignore[method-assign]

    def _load_file_io(self, properties: Properties = EMPTY_DICT, location: str | None = None) -> FileIO:
        # Where it has no credentials to vend, as on Ceph without STS, Lakekeeper asks for fsspec and remote signing.
        advised = _of_storage({**self.properties, **properties})
        if S3_ACCESS_KEY_ID in self._own:  # unlike vended ones, they outlast a long load
            advised.pop(S3_SESSION_TOKEN, None)
        return self._file_io(frozenset((advised | self._own).items()))


def _of_storage(properties: Properties) -> Properties:
    return {name: value for name, value in properties.items() if name.startswith(("s3.", "client.", "gcs.", "adls."))}
