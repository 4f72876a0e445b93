"""Plays the demo footage through the nodes, on this machine only. Add `rviz:=true loop:=true` to watch."""

from launch import LaunchDescription

from hmr_ros.nodes.launching import describe
from hmr_ros.nodes.settings import DEMO, LOOPBACK


def generate_launch_description() -> LaunchDescription:
    return describe(["fusion", "temporal", "player"], DEMO, LOOPBACK)
