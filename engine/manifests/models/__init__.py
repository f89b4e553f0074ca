"""The six manifests. These models alone say what a field is: validation, schemas and docs all read them."""
