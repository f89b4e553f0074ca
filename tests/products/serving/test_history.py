from products.access.actions import grant_access
from tests.support.people import make_member
from tests.support.products import product
from tests.support.web import Api

COLUMNS = {
    "id": "integer",
    "tier": "string",
    "phone": {"type": "string", "mask": "last_four"},
    "fee": "decimal(6,2)",
    "seen": "timestamp",
    "photo": "binary",
    "badge": "uuid",
    "keys": "array(binary)",
    "visits": "map(date,array(float))",
}
SQL = """
SELECT id, tier, if(id = 1, '555' || chr(10) || '"01", 02', '') AS phone, 1.5 AS fee, date '2026-01-02' AS seen,
    encode(repeat('é', 99)) AS photo, md5(tier)::UUID AS badge, [encode('a'), NULL] AS keys,
    if(id = 1, MAP {date '2026-01-02': [0.1::DOUBLE, 'inf']}, NULL) AS visits
FROM rows
"""
LOOKUP = {"type": "lookup", "config": {"history_mode": "type_2", "tracked_columns": ["tier"]}}
VERSIONS = 'SELECT id, tier, phone, is_current FROM "customers@history" ORDER BY id, effective_from'


def test_type_2_history_is_queried_under_the_readers_masks_and_row_filters(mesh, developer, sql_port):
    customers = mesh.deploy(
        product("customers", columns=COLUMNS, sql=SQL, endpoints=[LOOKUP], classification="confidential")
    )
    mesh.deploy(product("plain"))
    customers.upload("id,tier\n1,tin\n2,gold\n")
    customers.upload("id,tier\n1,gold\n2,gold\n")

    def ask(member, sql):
        response = Api(member).post("/query", {"sql": sql})
        return [tuple(row.values()) for row in response.json()["data"]] if response.status_code == 200 else response

    phone = '555\n"01", 02'
    assert ask(developer, VERSIONS) == [(1, "tin", phone, False), (1, "gold", phone, True), (2, "gold", "", True)]
    current = f'SELECT {", ".join(COLUMNS)} FROM sales."customers@history" WHERE is_current AND effective_to IS NULL'
    assert ask(developer, f"{current} ORDER BY id") == ask(developer, "FROM customers ORDER BY id")
    assert "plain keeps no history" in ask(developer, 'FROM "plain@history"').text

    analyst = make_member("viewer", "other-team")
    assert ask(analyst, VERSIONS).status_code == 403
    grant_access(customers.product, analyst, row_filter="tier = 'tin'", actor=developer)
    assert ask(analyst, VERSIONS) == [(1, "tin", "****, 02", False)]
    assert ask(analyst, 'SELECT count(*) FROM "customers@history" JOIN customers USING (id)') == [(0,)]
    with sql_port.connect(analyst) as connection:
        assert connection.execute(VERSIONS).fetchall() == ask(analyst, VERSIONS)
