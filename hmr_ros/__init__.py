"""Metric SMPL bodies from a rig of ordinary cameras."""

import pkgutil

# Finds the generated `hmr_ros.msg` when a checkout stands ahead of the colcon install.
__path__ = pkgutil.extend_path(__path__, __name__)
