"""The `hmr-ros` command."""
