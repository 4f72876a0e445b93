"""Parses the command line. A command imports what it needs only when it runs."""

import argparse
import importlib
import logging
import os
import sys
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from hmr_ros.data.errors import HmrError
from hmr_ros.data.settings import Settings

EXTRAS = {"torch": "train", "onnxscript": "train", "moderngl": "train"}
INTERRUPTED = 130


def _add_settings(parser: argparse.ArgumentParser, names: Sequence[str] = (), **defaults: str) -> None:
    for item in fields(Settings):
        if names and item.name not in names:
            continue
        flag, rules = "--" + item.name.replace("_", "-"), item.metadata
        default = defaults.get(item.name, item.default)
        if default is False:
            parser.add_argument(flag, action="store_true", help=rules["description"])
        elif "path" in rules:
            parser.add_argument(flag, type=Path, metavar="PATH", help=rules["description"])
        else:
            text = f"{rules['description']} Default: {default}."
            parser.add_argument(flag, type=type(default), default=default, choices=rules.get("choices"), help=text)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="hmr-ros", description="Metric SMPL bodies from a rig of ordinary cameras.")
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, handler: str, summary: str, example: str) -> argparse.ArgumentParser:
        added = commands.add_parser(
            name, help=summary, description=summary, epilog=f"Example: hmr-ros {name} {example}"
        )
        added.set_defaults(handler=handler)
        return added

    demo = command("demo", "running:demo", "Run the demo footage, and draw the result.", "--ros")
    demo.add_argument("--ros", action="store_true", help="Send it through the ROS nodes.")
    demo.add_argument("--out", type=Path, default=Path("out/demo"), metavar="DIR", help="Default: %(default)s.")

    run = command("run", "running:run", "Recover the bodies in a recording.", "recording/ --out result --overlay")
    run.add_argument("inputs", type=Path, nargs="+", metavar="INPUT", help="A recording's folder, or its videos.")
    run.add_argument("--out", type=Path, required=True, metavar="DIR", help="For bodies.npz and summary.json.")
    run.add_argument(
        "--calibration", type=Path, metavar="FILE", help="Anipose TOML. Default: the one beside the videos."
    )
    run.add_argument("--cameras", type=_names, default=[], metavar="A,B", help="Use only these.")
    run.add_argument(
        "--rate", type=float, default=30, metavar="HZ", help="Of folders of images or keypoints. Default: 30."
    )
    run.add_argument("--overlay", action="store_true", help="Also write overlay.mp4.")
    _add_settings(run, temporal="full")

    models = command("models", "running:models", "Download the pretrained files now, or mend damaged ones.", "--demo")
    models.add_argument("--demo", action="store_true", help="The demo's footage too.")
    models.add_argument("--body", action="store_true", help="Only print the path of the open body's file.")

    synth = command(
        "synth", "learning:synth", "Render and encode training data.", "cmu/ --garments makehuman/ --out shards"
    )
    synth.add_argument("motions", type=Path, metavar="DIR", help="CMU's ASF/AMC or AMASS .npz, at any depth.")
    synth.add_argument("--out", type=Path, required=True, metavar="DIR", help="Shards already there are kept.")
    synth.add_argument(
        "--garments", type=Path, metavar="DIR", help="MakeHuman's clothes and hair. Default: painted on."
    )
    synth.add_argument("--backgrounds", type=Path, nargs="+", metavar="DIR", help="Of .jpg files. Default: Debian's.")
    synth.add_argument("--test", action="store_true", help="Use only what training never sees.")
    synth.add_argument("--shards", type=_count, metavar="N", help="Default: the recipe's.")
    synth.add_argument("--scenes", type=_count, metavar="N", help="In a shard. Default: the recipe's.")
    synth.add_argument("--jobs", type=_count, default=os.cpu_count(), metavar="N", help="Default: one for each core.")

    train = command("train", "learning:train", "Train PaFF, or go on from the checkpoint.", "shards --out weights")
    train.add_argument("data", type=Path, nargs="+", metavar="DIR", help="Shards, or a recording with labels.npz.")
    train.add_argument("--out", type=Path, required=True, metavar="DIR", help="For the weights and the checkpoint.")
    train.add_argument("--start-steps", type=_count, metavar="N", help="Of the start network. Default: the recipe's.")
    train.add_argument("--steps", type=_count, metavar="N", help="Of the feedback network. Default: the recipe's.")
    _add_settings(train, ["body_model"])

    measure = command("eval", "learning:evaluate", "Measure a result, or weights on a test set.", "test --ablations")
    measure.add_argument("subject", type=Path, metavar="DIR", help="Shards; or with --reference, a result.")
    measure.add_argument("--reference", type=Path, metavar="FILE", help="The true bodies, laid out as bodies.npz.")
    measure.add_argument("--ablations", action="store_true", help="Also the paper's ablations, and the baselines.")
    measure.add_argument("--scenes", type=_count, metavar="N", help="Only the first N.")
    measure.add_argument("--json", action="store_true", help="Print JSON in place of the table.")
    _add_settings(measure, ["weights", "body_model"])
    return top


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    logging.basicConfig(format="hmr-ros: %(message)s")
    module, function = options.handler.split(":")
    try:
        getattr(importlib.import_module(f"hmr_ros.cli.{module}"), function)(options)
        return 0
    except ModuleNotFoundError as error:
        if error.name not in EXTRAS:
            raise
        message = f"This command needs {error.name}. In the checkout, run `pip install '.[{EXTRAS[error.name]}]'`."
    except HmrError as error:
        message = str(error)
    except OSError as error:
        message = f"{error}. Check the path, its permissions and the free space."
    except KeyboardInterrupt:
        return INTERRUPTED
    print(f"hmr-ros: {message}", file=sys.stderr)
    return 1
