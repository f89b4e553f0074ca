"""The shop behind a Singer tap."""

import zipfile
from pathlib import Path

from engine.sources.connectors import SOURCES
from engine.sources.taps.connector import offer_taps
from products.ingest.models import InputState
from tests.products.ingest.shops import Shop
from tests.support.products import connector_input

TOKEN = "t0ken/of the+shop"


def write_wheel(folder, version="1.0", package="tap_own", code=None):
    info = f"{package}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{package}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("own_tap.py", code or Path(__file__).with_name("own_tap.py").read_text())
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {package}\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/entry_points.txt", "[console_scripts]\ntap-own = own_tap:main\n")
        wheel.writestr(f"{info}/RECORD", "")


def install_from(folder, monkeypatch):
    """Have uv look only in this folder."""
    for name, value in {"UV_FIND_LINKS": folder, "UV_OFFLINE": 1, "UV_NO_CACHE": 1}.items():
        monkeypatch.setenv(name, str(value))


def offer_for_test(request, root):
    request.addfinalizer(SOURCES.reset)
    offer_taps(root)


class TapStream(Shop):
    connector_types = ("tap-own",)
    strategy, config = "full_refresh", {}
    failures = ("crash", "cut_a_line", "say_nothing")

    def __init__(self, request):
        super().__init__(request)
        offer_for_test(request, request.getfixturevalue("own_taps"))
        self.server, self.told = request.getfixturevalue("api"), {}
        self.server.answer = lambda path, query: self._stream() if query.get("token") == TOKEN else (401, {}, {})
        request.getfixturevalue("register")("tap-own", url=self.server.url, api_token=TOKEN)
        self.described = connector_input("orders", "source", self.strategy, **self.config)

    def crash(self):
        self.told = {"fault": "crash"}

    def cut_a_line(self):
        self.told = {"also": '{"type": "RECORD", "stream": "orders", "rec'}

    def say_nothing(self):
        self.told = {"fault": "silent"}

    def recover(self):
        self.told = {}

    def _stream(self):
        types = {name: ["null", "string" if column == "note" else "integer"] for column, name in self.names.items()}
        columns = {name: {"type": each} for name, each in types.items()}
        return {"columns": columns, "rows": list(map(self.record, self.orders))} | self.told


class IncrementalTapStream(TapStream):
    strategy, config = "incremental", {"cursor_field": "version", "primary_key": "id", "deletes": "apply"}

    def _remove(self, id):
        """Only a reconcile finds it, so one falls due."""
        for state in InputState.objects.exclude(position=None):
            state.save_fields(position=state.position | {"reconciled_at": "2000-01-01T00:00:00+00:00"})
