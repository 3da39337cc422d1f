"""Metric arithmetic on arrays, and thin mmengine adapters over it."""
