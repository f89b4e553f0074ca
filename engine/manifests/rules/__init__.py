"""Validation rules that span fields or files. Each takes a `PartialDefinition` and yields problems."""

from engine.manifests.rules import compute, inputs, output, quality, serving, sql, upload_keys

RULES = (inputs.check, output.check, serving.check, quality.check, compute.check, sql.check_templates)
SQL_RULES = (sql.check, upload_keys.check)
