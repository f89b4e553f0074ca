"""`akili init --from FILE.sql`: a product that reads those which its SQL names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from engine.manifests import CLASSIFICATIONS, Classification, Definition, Output, load
from engine.manifests.folders import decode, with_shared_macros
from engine.manifests.macros import is_macro_file
from engine.manifests.problems import InvalidValue
from engine.scaffold.from_products import Upstream
from engine.scaffold.from_sql import from_sql, tables_in
from engine.scaffold.proposal import ProductIdentity
from portal.cli.client import Client, route
from portal.cli.folders import nearby_products, write_files
from portal.cli.output import CommandError, print_result

_LOGIC = "logic/transform.sql"


def init_from_sql(folder: Path, identity: ProductIdentity, sql: Path, key: Sequence[str]) -> None:
    """A product that it reads is taken from a folder nearby, or else from the portal."""
    logic = with_shared_macros(folder, {_LOGIC: decode(sql.read_bytes()).removeprefix("\ufeff").replace("\r\n", "\n")})
    try:
        names = tables_in(identity, logic)
        nearby = nearby_products(folder, names)
        found = [_from_folder(name, identity, nearby) or _from_portal(name) for name in names]
        level = max([identity.classification, *(level for _, level in found)], key=CLASSIFICATIONS.index)
        files = from_sql(replace(identity, classification=level), logic, [each for each, _ in found], key)
    except InvalidValue as invalid:
        raise CommandError(f"{invalid.message.replace(_LOGIC, str(sql))} {invalid.fix}") from None
    write_files(folder, own := {path: text for path, text in files.items() if not is_macro_file(path)})
    chosen = ", ".join(load(files).output.key)
    sentence = f"Wrote {folder}, with the key {chosen}. If that does not tell its rows apart, change it in output.yaml."
    print_result({"name": identity.name, "path": str(folder), "files": sorted(own)}, sentence)


def _from_folder(
    name: str, reader: ProductIdentity, nearby: Mapping[Path, Definition]
) -> tuple[Upstream, Classification] | None:
    named = [each for each in nearby.values() if each.name == name]
    named = [each for each in named if each.product.metadata.domain == reader.domain] or named
    if len(domains := sorted({each.product.metadata.domain for each in named})) > 1:
        raise CommandError(f"There is a product {name} in {' and in '.join(domains)}. Choose with --domain.")
    if not (newest := max(named, key=lambda each: each.product.metadata.major, default=None)):
        return None
    metadata = newest.product.metadata
    return Upstream(name, metadata.domain, metadata.version, newest.output), metadata.classification


def _from_portal(name: str) -> tuple[Upstream, Classification]:
    try:
        product = Client().get(route("products", name))
    except CommandError as failure:
        raise CommandError(
            f"The SQL reads {name}, which no folder here holds, so the portal was asked. {failure}"
        ) from None
    if not product["schema"]:
        raise CommandError(f"The SQL reads {name}, which is not deployed, or whose schema is hidden from you.")
    keys = ("name", "type", "primary_key", "description", "mask")
    schema = [{key: each[key] for key in keys if each[key]} for each in product["schema"]]
    output = Output.model_validate({"apiVersion": "akili/v1", "kind": "Output", "schema": schema})
    return Upstream(name, product["domain"], product["version"], output), product["classification"]
