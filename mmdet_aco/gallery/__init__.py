"""Naming items by comparison with the catalogue."""
