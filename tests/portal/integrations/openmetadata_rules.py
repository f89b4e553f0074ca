"""Our own summary of what OpenMetadata takes, for the part of its API that we call. It refuses any other field."""


def fields(required, **optional):
    return {"type": "object", "properties": required | optional, "required": [*required], "additionalProperties": False}


def one_of(words):
    return {"enum": words.split()}


def list_of(items):
    return {"type": "array", "items": items}


def reference(kind):
    return fields({"id": {"type": "string", "format": "uuid"}, "type": {"const": kind}})


TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
NAME = {"type": "string", "minLength": 1, "maxLength": 256, "not": {"pattern": "::"}}
TYPE = one_of("BIGINT DOUBLE DECIMAL STRING BOOLEAN DATE TIMESTAMPZ UUID JSON ARRAY MAP")
COLUMN = fields(
    {"name": NAME, "dataType": TYPE},
    dataTypeDisplay=TEXT,
    arrayDataType=TYPE,
    description=TEXT,
    constraint=one_of("NULL NOT_NULL"),
    **dict.fromkeys(["ordinalPosition", "precision", "scale"], WHOLE),
)
EDGE = fields(
    {"fromEntity": reference("table"), "toEntity": reference("table")},
    lineageDetails=fields(
        {},
        source=one_of("PipelineLineage"),
        columnsLineage=list_of(fields({"fromColumns": list_of(TEXT), "toColumn": TEXT})),
    ),
)
RULES = {
    "api/services/createDatabaseService": fields({"name": NAME, "serviceType": one_of("CustomDatabase")}),
    "api/data/createDatabase": fields({"name": NAME, "service": TEXT}),
    "api/data/createDatabaseSchema": fields({"name": NAME, "database": TEXT}),
    "api/data/createTable": fields(
        {"name": NAME, "databaseSchema": TEXT, "columns": list_of(COLUMN)},
        tableType=one_of("Iceberg"),
        description=TEXT,
        sourceUrl=TEXT,
        tableConstraints=list_of(fields({"constraintType": one_of("PRIMARY_KEY"), "columns": list_of(TEXT)})),
        owners=list_of(reference("team")),
        extension={"type": "object", "additionalProperties": TEXT},
    ),
    # Only a team of this type may own anything.
    "api/teams/createTeam": fields({"name": NAME, "teamType": one_of("Group")}, displayName=TEXT),
    "api/tests/createTestDefinition": fields(
        {"name": NAME, "description": TEXT, "entityType": one_of("TABLE"), "testPlatforms": list_of(one_of("Other"))}
    ),
    "api/tests/createTestCase": fields(
        {"name": NAME, "testDefinition": TEXT, "entityLink": {"type": "string", "pattern": "^<#E::table::[^:<>|]+>$"}}
    ),
    "api/tests/createTestCaseResult": fields(
        {
            "timestamp": {"type": "integer", "minimum": 10**12},  # milliseconds
            "testCaseStatus": one_of("Success Failed"),
            "result": TEXT,
            "testResultValue": list_of(fields({"name": TEXT, "value": TEXT})),
        }
    ),
    "api/lineage/addLineage": fields({"edge": EDGE}),
    "type/customProperty": fields({"name": NAME, "description": TEXT, "propertyType": reference("type")}),
}


def check_table(table):
    """What its server checks beyond the schema."""
    names = [column["name"] for column in table["columns"]]
    assert len(set(names)) == len(names)
    assert all(each["columns"] and set(each["columns"]) <= set(names) for each in table["tableConstraints"])
    for column in table["columns"]:
        if column["dataType"] == "ARRAY":
            assert column["arrayDataType"]
            assert column["dataTypeDisplay"].startswith("array<")
        assert column.get("scale", 0) <= column.get("precision", 0)
