"""OpenMetadata as a mirror of the catalog: tables, owners, lineage, check results, scores and the cascade."""
