"""What every page and API route shares: who is asking, errors and paging."""
