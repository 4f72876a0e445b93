"""Meshes and overlays to look at."""
