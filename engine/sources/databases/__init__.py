"""Reading tables: what is the same for every database, and PostgreSQL's change log."""
