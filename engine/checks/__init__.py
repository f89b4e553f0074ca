from engine.checks.results import CheckResult

__all__ = ["CheckResult"]
