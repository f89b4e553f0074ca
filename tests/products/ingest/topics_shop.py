"""Shops whose topics have schemas: Debezium's events in Avro, and rows in JSON Schema."""

import json

from tests.products.ingest.shops import Topic


class Debezium(Topic):
    def __init__(self, request):
        super().__init__(request)
        self.schemas, self._writers = request.getfixturevalue("schemas"), {}
        self.described["ingestion_config"]["envelope"] = "debezium"

    def _write(self, id):
        self._send(id, {"op": "u", "after": self.record(id)})

    def _remove(self, id):
        self._send(id, {"op": "d", "before": {self.names["id"]: id}}, None)

    def _send(self, id, *events):
        if (names := tuple(self.names.items())) not in self._writers:
            self._writers[names] = self._register()
        key, value = self._writers[names]
        messages = (event and value(event | {"source": "shop"}) for event in events)
        self.topic.send(*messages, key=key({self.names["id"]: id}), partition=id % 2)

    def _register(self):
        def record(name, **types):
            return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in types.items()]}

        columns = {name: ["null", "string" if column == "note" else "int"] for column, name in self.names.items()}
        images = {"before": ["null", record("Value", **columns)], "after": ["null", "Value"]}
        key, envelope = (
            record("Key", **{self.names["id"]: "int"}),
            record("Envelope", **images, op="string", source="string"),
        )
        return self.schemas.avro(key), self.schemas.avro(envelope)


class JsonSchema(Topic):
    def __init__(self, request):
        super().__init__(request)
        self.schemas = request.getfixturevalue("schemas")

    def _write(self, id):
        types = {name: {"type": "string" if column == "note" else "integer"} for column, name in self.names.items()}
        header = self.schemas.add({"type": "object", "properties": types}, "JSON")
        self.topic.send(header + json.dumps(self.record(id)).encode(), key=str(id), partition=id % 2)
