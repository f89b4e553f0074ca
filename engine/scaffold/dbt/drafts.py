"""A product while it is being imported, and its files."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from engine.manifests import Files
from engine.scaffold.dbt.project import Node
from engine.scaffold.dbt.relations import Relation
from engine.scaffold.proposal import Entry, ProductIdentity, ProposedColumn, output_yaml, unused_name

_DAILY = {"type": "cron", "expression": "0 3 * * *"}


@dataclass(eq=False)
class Draft:
    relation: Relation
    sources: list[Node] = field(default_factory=list)  # that are other names for its table
    sql: str = ""
    key: list[str] = field(default_factory=list)
    upstreams: dict[str, "Draft"] = field(default_factory=dict)  # by their products' names
    connector_input: Entry | None = None
    seed: Path | None = None  # the file to upload to that input
    runs_daily: bool = False
    checks: list[Entry] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.relation.product

    def needs(self, other: "Draft") -> bool:
        """Whether it reads the other, through any number of products."""
        seen: set[Draft] = set()
        pending = [self]
        while pending:
            draft = pending.pop()
            found = set(draft.upstreams.values()) - seen
            seen |= found
            pending += found
        return other in seen

    def add_check(self, name: str, type_: str, severity: str, **fields: object) -> None:
        name = "_".join(re.findall(r"[a-z0-9]+", name.lower()))
        taken = ["schema_contract", *(str(each["name"]) for each in self.checks)]
        name = unused_name(name if name[:1].isalpha() else f"test_{name}", taken)
        self.checks.append({"name": name, "type": type_, "severity": severity, **fields})

    def files(self, identity: ProductIdentity) -> Files:
        node, relation = self.relation.node, self.relation
        description = next(filter(None, (each.description.strip() for each in (node, *self.sources))), "")
        tags = ("-".join(re.findall(r"[a-z0-9]+", tag.lower()))[:40].strip("-") for tag in node.tags)
        metadata = {
            "name": self.name,
            "domain": identity.domain,
            "version": "1.0.0",
            "owner": identity.owner,
            "description": description if len(description) >= 10 else f"{description} (dbt {node.label})".strip(),
            "classification": identity.classification,
        } | ({"tags": list(dict.fromkeys(filter(None, tags)))} if node.tags else {})
        declared = (column for each in (*self.sources, node) for column in each.columns.values())
        described = {relation.column(each.name): each.description for each in declared if each.description}
        described[relation.row_number] = "Numbers the rows of one run, since no other column is known to be a key."
        columns = [
            ProposedColumn(name, type_, "", name in self.key, description=described.get(name, ""))
            for name, type_ in relation.types.items()
        ]
        inputs = [*filter(None, [self.connector_input]), *({"id": id, "type": "data_product"} for id in self.upstreams)]
        files = {
            "product.yaml": _manifest("DataProduct", metadata=metadata, retention={"history": "30d"}),
            "inputs.yaml": _manifest("Inputs", inputs=inputs),
            "output.yaml": output_yaml(columns),
            "logic/transform.sql": self.sql.strip() + "\n",
        }
        if self.checks:
            files["quality.yaml"] = _manifest("Quality", checks=self.checks)
        if self.runs_daily:
            files["compute.yaml"] = _manifest("Compute", schedule=_DAILY)
        return files


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, style="|" if "\n" in data else None)

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)


def _manifest(kind: str, **keys: object) -> str:
    body = yaml.dump(keys, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
    return f"apiVersion: akili/v1\nkind: {kind}\n{body}"
