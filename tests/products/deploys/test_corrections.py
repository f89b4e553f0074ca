from itertools import count

from products.deploys.actions import validate
from products.deploys.planning.validation import check_folders
from tests.support.products import product, upload_input


def dated(type, version="1.0.0", **more):
    return product(columns={"id": "integer", "day": type, **more}, version=version)


def test_the_sql_is_bound_to_the_types_that_its_inputs_are_known_to_have(developer):
    def reader(sql, **declared):
        inputs = [upload_input(columns=declared)] if "rows" in sql else ["orders"]
        return product(f"reader-{next(numbers)}", columns={"id": "integer", "day": "integer"}, sql=sql, inputs=inputs)

    numbers, wrong_type = count(), [("error", "wrong_column_type", "output.yaml", 9)]
    cases = [
        (reader("SELECT id, day FROM rows"), wrong_type),
        (reader("SELECT * FROM rows"), wrong_type),
        (reader("SELECT id, day FROM rows", day="integer"), []),
        (reader("SELECT id, len(day) AS day FROM rows"), [("warning", "cannot_bind", "logic/transform.sql", 1)]),
        (reader("SELECT id, year(day) AS day FROM orders"), []),
        (reader("SELECT id, max(day) + 1 AS day FROM orders GROUP BY id"), wrong_type),
        (
            reader("SELECT 1 AS day,\n  id, FROM orders GROUP BY orders.day"),
            [("error", "cannot_bind", "logic/transform.sql", 2)],
        ),
    ]
    seen = {"rows": {"id": "integer", "day": "date"}}
    proposals = check_folders([*(files for files, _ in cases), dated("date")], actor=developer, seen=seen)
    found = {each.position: [(p.severity, p.code, p.at.file, p.at.line) for p in each.problems] for each in proposals}
    assert [found[place] for place in range(len(cases))] == [expected for _, expected in cases]


def test_a_version_that_never_published_binds_nobody(mesh, developer):
    def errors(files):
        return [problem.code for problem in validate(files, actor=developer) if problem.severity == "error"]

    orders = mesh.deploy(dated("integer"))
    assert orders.upload("id,day,paid\n1,2030-01-31,2030-02-01\n").status == "check_failed"
    assert errors(dated("integer", "1.0.1")) == ["wrong_column_type"]
    mesh.deploy(dated("date", "1.0.1"))
    assert (orders.last_run.status, errors(dated("string", "1.0.2"))) == ("succeeded", ["version_too_low"])

    mesh.deploy(dated("date", "1.1.0", paid="string"), work=False)
    assert errors(dated("date", "1.2.0", paid="date")) == []
    assert errors(dated("string", "1.2.0", paid="date")) == ["version_too_low"]
