"""Uploads and connections."""
