"""Schemas, tables and records."""
