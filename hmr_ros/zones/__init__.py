"""Volumes to watch and to ignore, and masks in the images."""
