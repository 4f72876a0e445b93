"""Write config/hmr.yaml, docs/parameters.md and docs/commands.md from the code.

PYTHONPATH=. python scripts/write_reference.py
"""

import json
from pathlib import Path

from hmr_ros.cli.main import parser
from hmr_ros.nodes.settings import PARAMETERS

INTRODUCTION = """# Parameters

Each parameter is also a launch argument. `hmr-ros run` shares many under the same name, as in `--body-model`.
They are read at start-up, and [some can be set later](nodes.md#changing-parameters-while-the-nodes-run).
[config/hmr.yaml](../config/hmr.yaml) is a file to copy and pass as `params_file:=`.

The launch files also take `namespace`, `use_sim_time`, `rviz` and `moveit`.
"""


def commands() -> str:
    page = "# Commands\n\nThis is what `hmr-ros COMMAND --help` says. Every command exits with 1 on bad input.\n"
    for name, command in parser()._subparsers._group_actions[0].choices.items():
        page += f"\n## {name}\n\n{command.description}\n\n```sh\n{command.epilog.removeprefix('Example: ')}\n```\n\n"
        page += "| Option | Meaning |\n|---|---|\n"
        for action in command._actions[1:]:
            value = "/".join(action.choices) if action.choices else action.metavar or action.dest.upper()
            words = [*action.option_strings, *([value] if isinstance(value, str) else value) * (action.nargs != 0)]
            page += f"| `{' '.join(words)}` | {action.help % vars(action)} |\n"
    return page


def files() -> dict[str, str]:
    yaml, page = "# ros2 launch hmr_ros hmr.launch.py params_file:=my_copy.yaml\n", INTRODUCTION
    for node, items in PARAMETERS.items():
        section = f"\n/**/{node}:\n  ros__parameters:\n"
        page += f"\n## {node}\n\n| Name | Default | Values | Meaning |\n|---|---|---|---|\n"
        for item in items:
            rules, default = item.metadata, json.dumps("" if item.default is None else item.default)
            choices = [choice for choice in rules.get("choices", ()) if choice != "full"]  # Not for a live node.
            values = ", ".join(choices) or " to ".join(map(str, rules.get("span", ())))
            example = '["/left", "/right"]' if default == "[]" else default
            section += f"    # {rules['description']}{f' ({values})' * bool(values)}\n    {item.name}: {example}\n"
            page += f"| `{item.name}` | `{default}` | {values} | {rules['description']} |\n"
        yaml += section * (node in ("fusion", "temporal"))
    return {"config/hmr.yaml": yaml, "docs/parameters.md": page, "docs/commands.md": commands()}


if __name__ == "__main__":
    for path, text in files().items():
        Path(path).write_text(text)
