"""Dagster as the executor. `launching` is the portal's side, and `location` is what Dagster loads."""
