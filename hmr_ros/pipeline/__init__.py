"""The stages joined up: what the nodes, the commands and Python users call."""
