"""Turns messages that are not plain JSON rows into such rows: Avro, JSON Schema, and Debezium's events."""
