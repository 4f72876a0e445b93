"""Rendered data, training and metrics."""
