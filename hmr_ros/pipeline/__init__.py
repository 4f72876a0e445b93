"""The order in which the parts run on each frame."""
