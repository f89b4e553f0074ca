"""The rows and products that the scenarios share."""

from pathlib import Path

from benchmarks.data.routes import Portal
from engine import duck

COLUMNS = {"visit": "string", "patient": "string", "clinic": "string", "seen": "date", "fee": "float", "note": "string"}


def visits(count: int, start: int = 0) -> str:
    """Clinic visits, with text keys in no order, gaps, and text of many lengths."""
    return f"""
        SELECT md5(n::TEXT) AS visit, 'p' || n % 997 || '@example.org' AS patient, 'Ωuartier ' || n % 41 AS clinic,
            DATE '2024-02-29' + (hash(n) % 900)::INT AS seen, if(n % 13 > 0, hash(n, 1) % 9000 / 7, NULL) AS fee,
            repeat('naïve, "so" ', (hash(n, 2) % 9)::INT) || n AS note
        FROM range({start}, {start + count}) numbers(n)"""


def visits_file(portal: Portal, count: int, start: int = 0, name: str = "visits.csv") -> Path:
    duck.connect().sql(visits(count, start)).write_csv(str(file := portal.folder / name))
    return file


def records(count: int, start: int = 0) -> list[dict[str, object]]:
    rows = duck.connect().sql(f"SELECT * REPLACE (seen::TEXT AS seen) FROM ({visits(count, start)})")
    return [row | {"serial": start + place} for place, row in enumerate(rows.to_arrow_table().to_pylist())]


def product(name: str, **fields: object) -> dict[str, str]:
    from tests.support import products

    return products.product(name, **{"columns": COLUMNS, **fields})


def write(folder: Path, products: dict[str, dict[str, str]]) -> list[dict[str, object]]:
    """Gives them as the API takes them."""
    from tests.support.products import write_folder

    for name, files in products.items():
        write_folder(folder / name, files)
    return [{"files": files} for files in products.values()]
