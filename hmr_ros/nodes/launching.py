"""What the launch files are made of."""

from collections.abc import Mapping, Sequence
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction, SetEnvironmentVariable, Shutdown
from launch.launch_description import LaunchDescription
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from hmr_ros.nodes.dds import dds_environment
from hmr_ros.nodes.settings import PARAMETERS, config_file, parsed

OWN = {
    "params_file": ("", "A YAML file like config/hmr.yaml. Arguments override it."),
    "namespace": ("", "The nodes' namespace."),
    "use_sim_time": ("", "Take the time from /clock. Default: as `params_file` says, or else false."),
    "rviz": ("false", "Open RViz with our layout."),
    "moveit": ("false", "Send the collision objects to MoveIt's own topic."),
}


def describe(nodes: Sequence[str], defaults: Mapping[str, str], environment: Mapping[str, str]) -> LaunchDescription:
    arguments = OWN | {item.name: ("", item.metadata["description"]) for node in nodes for item in PARAMETERS[node]}

    def start(context: Any) -> list[Any]:
        given = context.launch_configurations
        on = {name for name in OWN if given[name].lower() in ("true", "1")}
        common = {"namespace": given["namespace"], "output": "screen"}
        files = [given["params_file"]] if given["params_file"] else []
        clock = {"use_sim_time": "use_sim_time" in on} if given["use_sim_time"] else {}
        # Each node chooses its own profile, unless the images come from our player, which has shared memory enough.
        profile = dds_environment(context.environment)
        variables = {**(profile if "player" in nodes else {}), **environment}
        actions = [SetEnvironmentVariable(name, value) for name, value in variables.items()]
        for node in nodes:
            # Text stays text: launch_ros would otherwise read "off" as YAML's false.
            values = {
                k: ParameterValue(v, value_type=str) if isinstance(v, str) else v
                for k, v in parsed(node, given).items()
            }
            remappings = [("hmr/collision_objects", "collision_object")] if "moveit" in on else []
            actions.append(
                Node(
                    package="hmr_ros",
                    executable=node,
                    parameters=[*files, values | clock],
                    remappings=remappings,
                    on_exit=Shutdown(),
                    **common,
                )
            )
        if "rviz" in on:
            frame = ["-f", given["world_frame"]] if given["world_frame"] else []
            layout = ["-d", str(config_file("hmr.rviz")), *frame]
            actions.append(
                Node(
                    package="rviz2",
                    executable="rviz2",
                    arguments=layout,
                    parameters=[*files, clock],
                    additional_env=profile,
                    **common,
                )
            )
        return actions

    declared = [
        DeclareLaunchArgument(name, default_value=defaults.get(name, default), description=text)
        for name, (default, text) in arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])
