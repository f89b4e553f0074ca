"""What is proposed for a product, and the commented files that say it."""

import re
import textwrap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import yaml

from engine.duck import identifier
from engine.manifests import Classification, ColumnType, Files
from engine.manifests.sql.syntax import database

Entry = Mapping[str, object]

_LINE_LENGTH = 120
_KEY_COMMENTS = {
    "null_values": "  # in any column, these cells mean no value",
    "header_row": "  # the line of the headings",
    "footer_rows": "  # totals and notes at the end, which are left out",
    "mode": "  # later files are added. With a primary_key, they replace the rows that have the same one",
    "timezone": "  # of the times that name no zone",
    "deletes": "  # rows deleted at the source go here too, within a day",
}


@dataclass(frozen=True)
class ProductIdentity:
    name: str
    domain: str
    owner: str
    classification: Classification = "internal"
    description: str = ""


@dataclass(frozen=True)
class ProposedColumn:
    name: str
    type: ColumnType
    sql: str  # the expression that yields it
    key: bool = False
    role: str = "attribute"
    description: str = ""
    mask: str | None = None

    @property
    def entry(self) -> Entry:
        role = "identity" if self.key else self.role
        more = {"primary_key": self.key, "role": role != "attribute" and role, "mask": self.mask}
        more["description"] = _one_line(self.description)
        return {"name": self.name, "type": str(self.type)} | {key: value for key, value in more.items() if value}

    @property
    def projection(self) -> str:
        name = sql_name(self.name)
        return self.sql if name in (self.sql, self.sql.partition(".")[2]) else f"{self.sql} AS {name}"


@dataclass(frozen=True)
class Proposal:
    description: str
    inputs: Sequence[Entry]
    columns: Sequence[ProposedColumn]
    source: str  # the SQL from FROM on
    checks: Sequence[Entry] = ()
    cron: str | None = None

    def files(self, identity: ProductIdentity) -> Files:
        selected = ",\n".join(f"    {column.projection}" for column in self.columns)
        return {
            "product.yaml": self._product(identity),
            "inputs.yaml": _manifest("Inputs", f"inputs:\n{_blocks(self.inputs)}"),
            "output.yaml": output_yaml(self.columns, "# A run must yield exactly these columns, and no key twice.\n"),
            "logic/transform.sql": f"SELECT\n{selected}\n{self.source}\n",
            "quality.yaml": self._quality(identity),
            "serving.yaml": _SERVING,
            "compute.yaml": self._compute(),
        }

    def brief_files(self, identity: ProductIdentity) -> Files:
        """Only what the format needs, with no comments or checks: for many products at once."""
        metadata = {
            "name": identity.name,
            "domain": identity.domain,
            "version": "1.0.0",
            "owner": identity.owner,
            "description": _one_line(identity.description or self.description),
            "classification": identity.classification,
        }
        described = "".join(f"  {key}: {_flow(value)}\n" for key, value in metadata.items())
        lines = ["SELECT"]
        for each in (f"{column.projection}{',' * (column is not self.columns[-1])}" for column in self.columns):
            lines[-1:] = [f"{lines[-1]} {each}"] if len(lines[-1] + each) < _LINE_LENGTH else [lines[-1], f"    {each}"]
        files = {
            "product.yaml": _manifest("DataProduct", f"metadata:\n{described}retention: {{history: 30d}}\n"),
            "inputs.yaml": _manifest("Inputs", f"inputs:\n{''.join(map(_brief_block, self.inputs))}"),
            "output.yaml": output_yaml(self.columns),
            "logic/transform.sql": "\n".join([*lines, self.source, ""]),
        }
        if self.cron:
            schedule = _flow({"type": "cron", "expression": self.cron})
            files["compute.yaml"] = _manifest("Compute", f"schedule: {schedule}\n")
        return {path: text.replace("\n\n", "\n", 1) for path, text in files.items()}

    def _product(self, identity: ProductIdentity) -> str:
        return _manifest(
            "DataProduct",
            f"""\
metadata:
  name: {_flow(identity.name)}
  domain: {_flow(identity.domain)}
  version: 1.0.0
  owner: {_flow(identity.owner)}
  description: {_flow(_one_line(identity.description or self.description))}
  # Who may read the rows: public, internal, confidential or restricted.
  classification: {identity.classification}

retention:
  # How long earlier snapshots stay readable. Current rows are kept.
  history: 30d
""",
        )

    def _quality(self, identity: ProductIdentity) -> str:
        checks = [check("has_rows", "volume", "error", min_rows=1)]
        for each in self.checks:
            taken = [str(earlier["name"]) for earlier in checks]
            checks.append({**each, "name": check_name(each, identity.classification, taken)})
        note = "# Checks run before anyone can read the rows. An error stops the publish; warn only lowers the score."
        return _manifest("Quality", f"{note}\nchecks:\n{_blocks(checks)}")

    def _compute(self) -> str:
        if self.cron:
            return _manifest("Compute", f'schedule:\n  type: cron\n  expression: "{self.cron}"\n  timezone: UTC\n')
        return _manifest(
            "Compute", "schedule:\n  # Runs whenever an input has news. Or: cron, manual.\n  type: event\n"
        )


def output_yaml(columns: Sequence[ProposedColumn], comment: str = "") -> str:
    if comment and any(column.mask for column in columns):
        comment += "# A mask hides a column that looks personal from other teams. Remove any that is not needed.\n"
    lines = "".join(f"  - {_flow(column.entry)}\n" for column in columns)
    return _manifest("Output", f"{comment}schema:\n{lines}")


def input_id_of(identity: ProductIdentity) -> str:
    return f"raw-{identity.name}"[:63]


def source_input(identity: ProductIdentity, connection: str, strategy: str, config: Entry) -> Entry:
    return {
        "id": input_id_of(identity),
        "type": "connector",
        "connector_ref": connection,
        "ingestion_strategy": strategy,
        "ingestion_config": config,
    }


def check(name: str, check_type: str, severity: str = "warn", **config: object) -> Entry:
    return {"name": name, "type": check_type, "severity": severity, "config": config}


def check_name(proposed: Entry, classification: str | None, taken: Collection[str]) -> str:
    """Every member sees the names of checks, so a restricted product's must not give its columns away."""
    return unused_name(str(proposed["type" if classification == "restricted" else "name"]), taken)


def sql_name(name: str) -> str:
    """A name in SQL, quoted only where it has to be."""
    return name if re.fullmatch(r"[a-z_][a-z0-9_]*", name) and name not in _keywords() else identifier(name)


def unused_name(name: str, taken: Collection[str]) -> str:
    candidates = (name[:63] if n == 1 else f"{name[:58]}_{n}" for n in range(1, len(taken) + 2))
    return next(candidate for candidate in candidates if candidate not in taken)


@cache
def _keywords() -> set[str]:
    with database().cursor() as cursor:
        rows = cursor.execute("SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category != 'unreserved'")
        return {name for (name,) in rows.fetchall()}


def _manifest(kind: str, body: str) -> str:
    return f"apiVersion: akili/v1\nkind: {kind}\n\n{body}"


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _flow(value: object) -> str:
    text = yaml.safe_dump(value, default_flow_style=True, sort_keys=False, allow_unicode=True, width=2**30)
    return text.removesuffix("...\n").strip()


def _blocks(entries: Sequence[Entry]) -> str:
    def block(entry: Entry) -> str:
        lines = (
            f"{key}:\n" + "".join(f"  {k}: {_flow(v)}{_KEY_COMMENTS.get(k, '')}\n" for k, v in value.items())
            if isinstance(value, dict)
            else f"{key}: {_flow(value)}\n"
            for key, value in entry.items()
        )
        return "  - " + textwrap.indent("".join(lines), "    ").lstrip()

    return "\n".join(map(block, entries))


def _brief_block(entry: Entry) -> str:
    if len(line := f"  - {_flow(entry)}\n") <= _LINE_LENGTH:
        return line
    return "  - " + "    ".join(f"{key}: {_flow(value)}\n" for key, value in entry.items())


_SERVING = _manifest(
    "Serving",
    """\
# The lake always holds the rows. Add lookup, timeseries or realtime for other ways to read them.
endpoints:
  - type: analytics
""",
)
