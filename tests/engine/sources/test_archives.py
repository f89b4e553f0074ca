import bz2
import gzip
import io
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from engine.sources.files import format_of
from tests.support.saved_files import workbook, zipped

CSV = b"id\n1\n2\n"


def test_gzip_and_zip_give_the_rows_of_the_file_inside(read):
    pq.write_table(pa.table({"id": [1, 2]}), parquet := io.BytesIO())
    from_a_mac = {"out/": "", "out/a.csv": CSV, "__MACOSX/out/._a.csv": "x", "out/.DS_Store": "x", "README.txt": "Hi"}
    for format, content in [
        ("csv", gzip.compress(CSV[:5]) + gzip.compress(CSV[5:])),
        ("csv", zipped(from_a_mac)),
        ("csv", zipped({"licences.csv": CSV, "LICENSE": "MIT"})),
        ("json", zipped({"a.json.gz": gzip.compress(b'{"id": 1}\n{"id": 2}')})),
        ("parquet", gzip.compress(parquet.getvalue())),
    ]:
        assert read(content, format)["id"].to_pylist() == [1, 2]


def test_an_archive_that_is_not_one_whole_file_is_refused_with_its_cause(refusal):
    with tarfile.open(fileobj=(tar := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    one = zipped({"a.csv": CSV})
    for content, cause in [
        (gzip.compress(CSV * 99)[:-9], "cut short"),
        (one[:-30], "cut short"),
        (one.replace(b"PK\1\2\x14\3\x14\0\0", b"PK\1\2\x14\3\x14\0\1"), "has a password"),
        (zipped({"a.csv": CSV, "license.csv": CSV}), "2 data files: a.csv, license.csv"),
        (zipped({}), "no data file"),
        (gzip.compress(b""), "is empty"),
        (gzip.compress(gzip.compress(gzip.compress(CSV))), "more than 2 times"),
        (tar.getvalue(), "packed with tar"),
        (bz2.compress(CSV), "packed with bzip2"),
    ]:
        assert cause in refusal(content).message


@pytest.mark.parametrize("pack", [gzip.compress, lambda text: zipped({"a.csv": text}), lambda _: workbook(A=[["id"]])])
def test_nothing_unpacks_to_more_than_the_limit(refusal, monkeypatch, pack):
    monkeypatch.setenv("AKILI_MAX_UNPACKED_BYTES", "5000")
    assert "AKILI_MAX_UNPACKED_BYTES" in str(refusal(pack(CSV * 1000)))


def test_the_format_is_that_of_the_file_inside(tmp_path):
    (path := tmp_path / "export.zip").write_bytes(zipped({"rows.ndjson": "{}"}))
    assert [format_of(name) for name in ("a.JSON.gz", "a.parquet.zip", "a.xlsx")] == ["json", "parquet", "csv"]
    assert format_of(path, path) == "json"
