"""The rules that join fields or files. Each takes what could be read, and yields what is wrong with it."""

from engine.manifests.rules import compute, inputs, output, quality, serving, sql

RULES = (inputs.check, output.check, serving.check, quality.check, compute.check)
SQL_RULES = (sql.check,)
