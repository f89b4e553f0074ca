"""The checks of quality.yaml: one module for each type. They run in the sandbox, on the staged files."""

from engine.checks.results import CheckResult

__all__ = ["CheckResult"]
