import secrets
from datetime import date

import psycopg
import pymysql
import pytest
from playwright.sync_api import expect

from products.connections.actions import create_connection
from products.editor.models import Draft, Sample
from tests.products.ingest.servers import mariadb
from tests.support.products import product
from tests.support.saved_files import Error, Merged, workbook


def drop(editor, name, text):
    editor.page.get_by_role("link", name="From a file").click()
    editor.page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "text/csv", "buffer": text})
    editor.press("Propose a product")


def test_from_a_file_to_published_and_checked_rows_with_nothing_typed(editor_of, developer, mesh):
    editor = editor_of(developer, "/new")
    drop(editor, "Berth Calls.csv", b"Call ID;Day;Fee (EUR)\n1;01/02/2030;12,5\n2;03/02/2030;NA\n")
    editor.working_until("could be day-first or month-first")
    editor.page.get_by_label("Dates").select_option("%d/%m/%Y")
    editor.press("Read it again")
    editor.confirm_proposal()

    editor.press("Preview")
    editor.working_until("A run would publish 2 rows")
    expect(editor.page.locator("#preview")).to_contain_text("2030-02-03")
    editor.deploy()
    expect(editor.page.locator("#deployment .primary")).to_have_text("Open the product")
    expect(editor.page.locator("#deployment")).not_to_contain_text("has a file")

    calls = mesh["berth-calls"]
    assert [(row["call_id"], str(row["day"]), row["fee_eur"]) for row in calls.rows()] == [
        (1, "2030-02-01", 12.5),
        (2, "2030-02-03", None),
    ]
    assert {result.passed for result in calls.last_run.results.all()} == {True}
    assert not Draft.objects.exists()
    assert not Sample.objects.exists()


@pytest.mark.slow
def test_an_unclear_file_is_shown_and_each_answer_goes_into_the_manifest(editor_of, developer, mesh):
    editor = editor_of(developer, "/new")
    rows = "".join(f"Pier {chr(65 + n)};2030-07-01 12:{n:02};{n + 1}00,25\n" for n in range(20))
    drop(
        editor,
        "fees.csv",
        f"Harbour fees;July;2030\n\nPier;Paid at;Fee\n{rows}Jumla;;21005,00\nSource: till;;\n".encode(),
    )
    editor.working_until("Which line holds the headings?")
    expect(editor.page.get_by_role("group", name="Lines of fees.csv")).to_contain_text("Source: till")
    expect(editor.page.get_by_label("Line of the headings")).to_have_value("3")
    editor.press("Read it again")
    editor.working_until("Which rows are not data?")
    expect(editor.page.locator(".line.marked")).to_have_text("Jumla;;21005,00")
    expect(editor.page.get_by_label("Rows to leave out at the end")).to_have_value("2")
    editor.press("Read it again")
    editor.working_until("Which time zone are the times in?")
    editor.page.get_by_label("Time zone").select_option("Africa/Nairobi")
    editor.press("Read it again")
    editor.confirm_proposal()
    editor.deploy()

    fees = mesh["fees"]
    config = fees.table.definition.inputs[0].ingestion_config
    assert (config.delimiter, config.header_row, config.footer_rows, config.decimal_separator) == (";", 3, 2, ",")
    assert (len(fees.rows()), str(fees.rows()[0]["paid_at"])) == (20, "2030-07-01 09:00:00+00:00")


@pytest.mark.slow
def test_a_workbook_is_asked_about_its_sheet_its_merged_cells_and_its_errors(editor_of, developer, mesh):
    editor = editor_of(developer, "/new")
    rows = [["Pier", "Day", "Fee"], [Merged("North", rows=2), date(2030, 2, 1), 12.5], [None, date(2030, 2, 3), 7]]
    rows = [[Merged("Harbour fees", columns=3)], [], *rows, ["South", date(2030, 2, 4), Error("#N/A")]]
    drop(editor, "fees.xlsx", workbook(Notes=[["Draft"]], Fees=rows))
    editor.working_until("Which sheet has the rows?")
    editor.page.get_by_label("Sheet").select_option("Fees")
    editor.press("Read it again")
    editor.working_until("What do merged cells mean?")
    expect(editor.page.locator(".line.marked")).to_have_text("North | 2030-02-01 | 12.5")
    editor.page.get_by_label("Merged cells").select_option("fill_down")
    editor.press("Read it again")
    editor.working_until("Do these errors mean no value?")
    expect(editor.page.get_by_label("Cells that mean no value")).to_have_value("#N/A")
    editor.press("Read it again")
    editor.confirm_proposal()
    editor.deploy()
    assert sorted((row["day"].day, row["pier"], row["fee"]) for row in mesh["fees"].rows()) == [
        (1, "North", 12.5),
        (3, "North", 7),
        (4, "South", None),
    ]


@pytest.mark.slow
def test_from_upstream_products_to_published_rows(editor_of, developer, mesh):
    mesh.deploy(product("ships", columns={"id": "integer", "name": "string"})).upload("id,name\n7,Tern\n")
    mesh.deploy(product("visits", columns={"id": "integer", "ship_id": "integer"})).upload("id,ship_id\n1,7\n")
    editor = editor_of(developer, "/new")
    editor.page.get_by_role("link", name="Combine products").click()
    editor.page.get_by_role("checkbox", name="ships").check()
    editor.page.get_by_label("Find a product").fill("vis")
    editor.page.get_by_role("checkbox", name="visits").check()
    editor.page.get_by_label("Name", exact=True).fill("Named visits")
    editor.press("Propose a product")
    expect(editor.verdict).to_contain_text("Ready to deploy")
    editor.deploy()
    assert mesh["named-visits"].rows() == [{"id": 1, "ship_id": 7, "name": "Tern"}]


@pytest.mark.slow
def test_from_a_table_of_a_connection_to_published_rows(editor_of, developer, admin, mesh, empty_database, settings):
    settings.ALLOW_PRIVATE_ADDRESSES = True
    clerk = f"clerk_{secrets.token_hex(4)}"
    with psycopg.connect(empty_database) as source:
        source.execute(f"""
            CREATE TABLE "Piers" ("PierId" int PRIMARY KEY, depth numeric(4, 1), tags text[], updated_at timestamp);
            INSERT INTO "Piers" VALUES (1, 12.5, ARRAY['deep'], '2020-01-01 03:00'), (2, 0, NULL, '2020-01-01');
            CREATE ROLE {clerk} LOGIN PASSWORD 'hush';
            GRANT SELECT ON "Piers" TO {clerk};
            ALTER TABLE "Piers" ENABLE ROW LEVEL SECURITY;
            CREATE POLICY dredged ON "Piers" USING (depth > 0);
        """)
        info = source.info
        config = {"host": info.host, "port": info.port, "database": info.dbname}
        config |= {"username": clerk, "password": "hush"}
    create_connection(
        "port", "postgres", config, classification="confidential", teams=developer.teams.all(), actor=admin
    )

    editor = editor_of(developer, "/new")
    editor.page.get_by_role("link", name="From a table").click()
    editor.page.get_by_role("link", name="port postgres").click()
    editor.page.get_by_label("Table").select_option("public.Piers")
    editor.press("Propose a product")
    editor.working_until("Is a part of the table enough?")
    editor.page.get_by_label("Hidden rows").select_option("accept")
    editor.press("Read it again")
    editor.working_until("Which time zone are the times in?")
    editor.page.get_by_label("Time zone").select_option("Africa/Nairobi")
    editor.press("Read it again")
    editor.working_until("Ready to deploy")
    editor.press("Preview")
    editor.working_until("A run would publish 1 row")
    expect(editor.page.locator("#preview")).to_contain_text("at most 10,000 rows of")
    editor.deploy()

    piers = mesh["piers"]
    assert [(row["pier_id"], str(row["depth"]), row["tags"]) for row in piers.rows()] == [(1, "12.5", ["deep"])]
    assert str(piers.rows()[0]["updated_at"]) == "2020-01-01 00:00:00+00:00"
    assert piers.table.definition.inputs[0].ingestion_config.deletes == "apply"
    assert piers.product.classification == "confidential"


@pytest.mark.slow
def test_from_a_mysql_table_to_rows_that_follow_its_changes(editor_of, developer, admin, mesh):
    with mariadb() as login, pymysql.connect(**login, autocommit=True) as source:
        for statement in [
            "CREATE DATABASE port CHARACTER SET utf8mb4",
            """CREATE TABLE port.Piers (PierId bigint unsigned PRIMARY KEY, depth decimal(4, 1), open tinyint(1),
               kind enum('wood', 'stone'), code char(3), updated_at timestamp DEFAULT now() ON UPDATE now())""",
            "INSERT INTO port.Piers VALUES (1, 12.5, 1, 'wood', '007', now()), (2, 3, 0, 'stone', '🚢', now())",
        ]:
            source.query(statement)
        config = {"database": "port", "username": login.pop("user")} | login
        create_connection("port", "mysql", config, classification="internal", all_teams=True, actor=admin)

        editor = editor_of(developer, "/new")
        editor.page.get_by_role("link", name="From a table").click()
        editor.page.get_by_role("link", name="port mysql").click()
        editor.page.get_by_label("Table").select_option("Piers")
        editor.press("Propose a product")
        editor.working_until("Ready to deploy")
        editor.deploy()

        def published():
            return [(row["pier_id"], str(row["depth"]), row["kind"], row["code"]) for row in mesh["piers"].rows()]

        assert published() == [(1, "12.5", "wood", "007"), (2, "3.0", "stone", "🚢")]
        source.query("UPDATE port.Piers SET depth = 9 WHERE PierId = 1")
        source.query("DELETE FROM port.Piers WHERE PierId = 2")
        assert mesh["piers"].run().status == "succeeded"
        assert published() == [(1, "9.0", "wood", "007")]
