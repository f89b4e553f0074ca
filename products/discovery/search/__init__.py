"""Finding products: words are matched in PostgreSQL, and hits ordered by tier of relevance, then by score."""
