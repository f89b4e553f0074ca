"""What deploying some folders would do, worked out against the registry. Nothing here writes."""
