"""ros2 launch hmr_ros hmr.launch.py cameras:=/left/color/image_raw,/right world_frame:=odom rviz:=true"""

from launch import LaunchDescription

from hmr_ros.nodes.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe(["fusion", "temporal"], {}, {})
