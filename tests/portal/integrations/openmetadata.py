"""A stand-in for OpenMetadata's API, written from its documentation.

With AKILI_TEST_OPENMETADATA_SCHEMAS naming the `schemas` folder of github.com/open-metadata/OpenMetadataStandards,
it refuses whatever those JSON Schemas do, besides what our own summary of them does.
"""

import json
import os
import re
import uuid
from functools import cache
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from jsonschema import Draft7Validator
from referencing import Registry
from referencing.jsonschema import DRAFT7

from tests.portal.integrations.openmetadata_rules import RULES, check_table
from tests.portal.integrations.standins import Recorder

SCHEMAS = os.environ.get("AKILI_TEST_OPENMETADATA_SCHEMAS")

# A collection, the schema of what is PUT there, and the field and the collection of its parent.
COLLECTIONS = {
    "services/databaseServices": ("api/services/createDatabaseService", None, None),
    "databases": ("api/data/createDatabase", "service", "services/databaseServices"),
    "databaseSchemas": ("api/data/createDatabaseSchema", "database", "databases"),
    "tables": ("api/data/createTable", "databaseSchema", "databaseSchemas"),
    "teams": ("api/teams/createTeam", None, None),
    "dataQuality/testDefinitions": ("api/tests/createTestDefinition", None, None),
    "dataQuality/testCases": ("api/tests/createTestCase", "entityLink", "tables"),
}
TYPES = {name: str(uuid.uuid4()) for name in ("table", "string")}


@cache
def _schema_at(uri):
    # Their ids do not always match their paths, which is what their references go by. (?U) is Java's alone.
    schema = json.loads(Path(urlsplit(uri).path).read_text().replace("(?U)", ""))
    return DRAFT7.create_resource(schema | {"$id": uri})


def enforce(schema, body):
    Draft7Validator(RULES[schema], format_checker=Draft7Validator.FORMAT_CHECKER).validate(body)
    if SCHEMAS:
        uri = Path(SCHEMAS, f"{schema}.json").resolve().as_uri()
        Draft7Validator({"$ref": uri}, registry=Registry(retrieve=_schema_at)).validate(body)


class OpenMetadata(Recorder):
    def __init__(self):
        super().__init__()
        self.kept = {name: {} for name in COLLECTIONS}
        self.properties, self.edges, self.faults = set(), {}, []

    def table(self, name):
        return next((each for each in self.kept["tables"].values() if each["name"] == name), None)

    def results(self, name):
        cases = self._cases_of(self.table(name)["fullyQualifiedName"])
        return {case["name"]: [each["testCaseStatus"] for each in case.get("results", {}).values()] for case in cases}

    def answer(self, method, path, body):
        url = urlsplit(path)
        try:
            found = self._route(
                f"{method} {unquote(url.path.removeprefix('/api/v1/'))}", dict(parse_qsl(url.query)), body
            )
        except Exception as error:
            self.faults.append(f"{method} {path}: {error!r}")
            return 400, {}
        return (found, {}) if isinstance(found, int) else (200, found)

    def _route(self, call, query, body):
        def at(pattern):
            return re.fullmatch(pattern, call)

        if call.removeprefix("PUT ") in COLLECTIONS:
            return self._put(call.removeprefix("PUT "), body)
        if found := at("GET (databases|tables|teams)/name/(.+)"):
            entity = self.kept[found[1]].get(found[2])
            return entity if entity and (query.get("include") == "all" or not entity.get("deleted")) else 404
        if found := at("GET metadata/types/name/(.+)"):
            return {"id": TYPES[found[1]]}
        if at(f"PUT metadata/types/{TYPES['table']}"):
            enforce("type/customProperty", body)
            self.properties.add(body["name"])
            return 200
        if found := at("PATCH tables/(.+)"):
            return self._patch(self._by_id("tables", found[1]), body)
        if found := at("DELETE (tables|dataQuality/testCases)/(.+)"):
            return self._delete(found[1], self._by_id(found[1], found[2]), hard=query["hardDelete"] == "true")
        if at("PUT lineage"):
            return self._link(body)
        if found := at("GET lineage/table/(.+)"):
            return {"nodes": [self._by_id("tables", above) for above, below in self.edges if below == found[1]]}
        if found := at("DELETE lineage/table/(.+)/table/(.+)"):
            return self.edges.pop(found.groups())
        if at("GET dataQuality/testCases"):
            cases = self._cases_of(_linked(query["entityLink"]))
            return {"data": [case | {"testDefinition": {"name": case["testDefinition"]}} for case in cases]}
        case = self.kept["dataQuality/testCases"][at("POST dataQuality/testCases/testCaseResults/(.+)")[1]]
        enforce("api/tests/createTestCaseResult", body)
        return 201 if case.setdefault("results", {}).setdefault(body["timestamp"], body) is body else 409

    def _put(self, collection, body):
        schema, field, above = COLLECTIONS[collection]
        enforce(schema, body)
        if collection == "tables":
            check_table(body)
        if "testDefinition" in body:
            assert body["testDefinition"] in self.kept["dataQuality/testDefinitions"]
        parent = self.kept[above][_linked(body[field])]["fullyQualifiedName"] + "." if field else ""
        name = parent + body["name"]
        entity = self.kept[collection].setdefault(name, {"id": str(uuid.uuid4()), "fullyQualifiedName": name})
        for cleared in ("deleted", "users"):
            entity.pop(cleared, None)
        entity.setdefault("history", []).append(body)
        entity |= body | {"description": entity.get("description") or body.get("description", "")}
        return entity

    def _patch(self, entity, operations):
        for operation in operations:
            *steps, last = operation["path"].split("/")[1:]
            target = entity
            for step in steps:
                target = target[int(step) if step.isdigit() else step]
            target[last] = operation["value"]
        assert entity.get("extension", {}).keys() <= self.properties
        assert all(self._by_id("teams", owner["id"]) for owner in entity["owners"])
        enforce(
            "api/data/createTable",
            {k: v for k, v in entity.items() if k not in ("id", "fullyQualifiedName", "history")},
        )
        return entity

    def _link(self, body):
        enforce("api/lineage/addLineage", body)
        edge = body["edge"]
        ends = edge["fromEntity"]["id"], edge["toEntity"]["id"]
        tables = [self._by_id("tables", end) for end in ends]
        columns = {f"{each['fullyQualifiedName']}.{column['name']}" for each in tables for column in each["columns"]}
        for each in edge["lineageDetails"]["columnsLineage"]:
            assert {*each["fromColumns"], each["toColumn"]} <= columns
        self.edges[ends] = edge["lineageDetails"]
        return 200

    def _delete(self, collection, entity, *, hard):
        entity["deleted"] = True
        if hard:
            del self.kept[collection][entity["fullyQualifiedName"]]
            self.edges = {ends: details for ends, details in self.edges.items() if entity["id"] not in ends}
            for case in self._cases_of(entity["fullyQualifiedName"]):
                self._delete("dataQuality/testCases", case, hard=True)
        return entity

    def _by_id(self, collection, id):
        return next(each for each in self.kept[collection].values() if each["id"] == id)

    def _cases_of(self, table):
        return [case for case in self.kept["dataQuality/testCases"].values() if _linked(case["entityLink"]) == table]


def _linked(link):
    return link.removeprefix("<#E::table::").removesuffix(">")
