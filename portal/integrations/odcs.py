"""A product as an Open Data Contract Standard 3.1 document."""

from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal
from uuid import uuid5

import yaml
from django.http import HttpResponse
from django.utils.http import content_disposition_header

from engine.manifests import Check, Column, ColumnType, Definition, write_duration
from engine.manifests.models import quality
from portal.integrations.contact import Json
from portal.integrations.naming import page_of, table_key
from products.access.actions import require_schema
from products.registry.models import Product, Table
from products.registry.queries import table_of
from products.runs.models import Schedule
from tenants.models import Member

_LOGICAL_TYPES = {"float": "number", "decimal": "number", "uuid": "string", "json": "string", "map": "object"}
_FORMATS = {"integer": "i64", "float": "f64", "uuid": "uuid"}


class _Dumper(yaml.SafeDumper):
    """PyYAML leaves `089` and `1e3` bare, and a reader of YAML 1.2 takes those for numbers."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, "'" if data[:1] in "0123456789+-." else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def download(product: Product, major: int | None, *, reader: Member) -> HttpResponse:
    require_schema(reader, product)
    text = yaml.dump(contract_of(table_of(product, major)), Dumper=_Dumper, sort_keys=False, allow_unicode=True)
    disposition = content_disposition_header(as_attachment=True, filename=f"{product.name}.odcs.yaml")
    return HttpResponse(text, "application/yaml; charset=utf-8", headers={"Content-Disposition": disposition})


def contract_of(table: Table) -> Json:
    product, definition = table.product, table.definition
    metadata = definition.product.metadata
    deprecated = product.deprecation_notice or table.retires_at
    members = [_given(username=it.email or it.name, name=it.name, role=it.role) for it in metadata.contacts]
    return _given(
        apiVersion="v3.1.0",
        kind="DataContract",
        id=str(uuid5(product.tenant_id, product.full_name)),
        name=product.name,
        version=metadata.version,
        status="retired" if not table.live else "deprecated" if deprecated else "active",
        tenant=product.tenant.slug,
        domain=product.domain,
        description=_given(purpose=metadata.description, limitations=product.deprecation_notice),
        tags=list(metadata.tags),
        schema=[_object(definition)],
        team=_given(name=product.owner.slug, members=members),
        slaProperties=list(_promises(table)),
        authoritativeDefinitions=[{"type": "implementation", "url": page_of(product)}],
        customProperties=[{"property": "classification", "value": str(product.classification)}],
        contractCreatedTs=table.version.deployed_at.isoformat(),
    )


def _object(definition: Definition) -> Json:
    rules: dict[str | None, list[Json]] = {}
    for check in definition.quality.checks:
        column = getattr(getattr(check, "config", None), "column", None)
        named = {"name": check.name, "severity": "error" if check.blocking else "warning"}
        rules.setdefault(column, []).extend(named | rule for rule in _rules(check, definition))
    return _given(
        name=definition.name,
        logicalType="object",
        physicalType="table",
        properties=[_property(each, definition, rules.get(each.name)) for each in definition.output.columns],
        quality=rules.get(None),
    )


def _property(column: Column, definition: Definition, rules: list[Json] | None) -> Json:
    key, partitions = table_key(definition), [each.field for each in definition.output.partitioning]
    notes = {"role": column.role} | ({"deprecated": column.deprecated_message or True} if column.deprecated else {})
    return _given(
        name=column.name,
        description=column.description,
        **_type(column.type),
        required=column.required or column.name in key,
        primaryKey=column.name in key,
        primaryKeyPosition=column.name in key and key.index(column.name) + 1,
        partitioned=column.name in partitions,
        partitionKeyPosition=column.name in partitions and partitions.index(column.name) + 1,
        classification=column.classification,
        customProperties=[{"property": name, "value": value} for name, value in notes.items()],
        quality=rules,
    )


def _type(column_type: ColumnType) -> Json:
    return _given(
        logicalType=_LOGICAL_TYPES.get(column_type.name, column_type.name),
        physicalType=str(column_type),
        logicalTypeOptions=_given(format=_FORMATS.get(column_type.name)),
        items=column_type.name == "array" and _type(column_type.parts[0]),
    )


def _rules(check: Check, definition: Definition) -> list[Json]:
    """The standard's own metric where it says just what the check does, and otherwise the check as written."""
    whole = not definition.day_by_day  # else a check sees one day, and a metric the whole table
    match check:
        case quality.CompletenessCheck(config=share):
            most = float(100 - 100 * Decimal(str(share.threshold)))
            return [{"metric": "nullValues", "mustBeLessOrEqualTo": most, "unit": "percent"}]
        case quality.RegexCheck(config=regex):
            return [{"metric": "invalidValues", "arguments": {"pattern": f"^(?:{regex.pattern})$"}, "mustBe": 0}]
        case quality.AcceptedValuesCheck(config=it) if definition.output.column(it.column).type.name == "string":
            return [{"metric": "invalidValues", "arguments": {"validValues": list(it.values)}, "mustBe": 0}]
        case quality.UniquenessCheck(config=unique) if whole:
            return [{"metric": "duplicateValues", "arguments": {"properties": list(unique.columns)}, "mustBe": 0}]
        case quality.VolumeCheck(config=volume) if whole:
            bounds = {"mustBeGreaterOrEqualTo": volume.min_rows, "mustBeLessOrEqualTo": volume.max_rows}
            return [{"metric": "rowCount", name: bound} for name, bound in bounds.items() if bound is not None]
    fields = {name: value for name, value in check if name not in ("name", "severity")}
    config = {name: _plain(value) for name, value in fields.pop("config", ()) if value is not None}
    return [{"type": "custom", "engine": "akili", "implementation": _given(**fields, config=config)}]


def _plain(value: object) -> object:
    return write_duration(value) if isinstance(value, timedelta) else list(value) if isinstance(value, tuple) else value


def _promises(table: Table) -> Iterator[Json]:
    definition = table.definition
    implied = Schedule.objects.filter(table=table).values_list("freshness_limit", flat=True).first()
    spans = {"latency": definition.quality.sla.freshness or implied, "retention": definition.product.retention.period}
    for name, span in spans.items():
        if span:
            written = write_duration(span)
            yield {"property": name, "value": int(written[:-1]), "unit": written[-1]}
    if table.retires_at:
        yield {"property": "endOfLife", "value": table.retires_at.isoformat()}


def _given(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}
