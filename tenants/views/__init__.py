"""The pages for people, teams, tokens, tenants and the audit log."""
