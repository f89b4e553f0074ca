"""The `akili` command."""
