"""Any database that SQLAlchemy has a dialect for. Its driver runs in a sandbox, and `session` talks to it."""
