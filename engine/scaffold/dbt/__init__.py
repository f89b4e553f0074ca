"""Products from a compiled dbt project. Only dbt's artifacts are read: neither dbt nor its Jinja is run."""
