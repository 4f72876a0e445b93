"""Resolves, synchronises and judges the cameras, whether they are topics, bags or videos."""
