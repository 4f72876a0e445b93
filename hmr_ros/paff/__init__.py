"""Pixel-aligned feedback fusion (Jia et al., AAAI 2023)."""
