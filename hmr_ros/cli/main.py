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
from hmr_ros.rig.topics import RECTIFIED, RECTIFIED_HELP

EXTRAS = {  # By module: the extra, and what it installs. A colcon install has no extras, so messages name the packages.
    **dict.fromkeys(("torch", "onnxscript", "moderngl"), ("train", "moderngl onnxscript torch")),
    "rerun": ("view", "rerun-sdk"),
    "onnx2torch": ("torch", "--no-deps onnx2torch"),
}
INTERRUPTED = 130


def _add_settings(parser: argparse.ArgumentParser, names: Sequence[str] = (), **defaults: str) -> None:
    for item in fields(Settings):
        if names and item.name not in names:
            continue
        flag, rules = "--" + item.name.replace("_", "-"), item.metadata
        default = defaults.get(item.name, item.default)
        if default is False:
            parser.add_argument(flag, action="store_true", help=rules["description"])
        elif "switch" in rules:
            parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=rules["description"])
        elif "number" in rules:
            parser.add_argument(flag, type=float, help=rules["description"])
        elif "path" in rules:
            parser.add_argument(flag, type=Path, metavar="PATH", help=rules["description"])
        else:
            text = f"{rules['description']} Default: {default}."
            parser.add_argument(flag, type=type(default), default=default, choices=rules.get("choices"), help=text)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _offsets(text: str) -> dict[str, float] | str:
    if text == "auto":
        return text
    try:
        return {name.strip(): float(value) for name, _, value in (pair.rpartition("=") for pair in _names(text))}
    except ValueError:
        raise argparse.ArgumentTypeError("give auto, or cameras and seconds, as in left=0,right=-0.05") from None


def _add_recording(parser: argparse.ArgumentParser, inputs: str = "+") -> None:
    add = parser.add_argument
    add("inputs", type=Path, nargs=inputs, metavar="INPUT", help="A recording's folder, its videos, or a bag.")
    add("--calibration", type=Path, metavar="FILE", help="The calibration file. Default: the recording's own.")
    add("--unit", choices=("m", "cm", "mm"), help="The calibration's unit, if its format has none. Default: m.")
    add("--world-frame", metavar="FRAME", help="The frame of the result. In a bag: odom, world or TF's root.")
    add("--rectified", choices=RECTIFIED, default="auto", help=f"{RECTIFIED_HELP} For bags only.")
    add("--cameras", type=_names, default=[], metavar="A,B", help="Use only these cameras.")
    add(
        "--offsets",
        type=_offsets,
        default={},
        metavar="A=S,B=S",
        help="By how many seconds each camera's stamps are late, or `auto` to find that from the movement.",
    )
    add(
        "--rate", type=float, default=30, metavar="HZ", help="The frame rate, where the input states none. Default: 30."
    )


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
    demo.add_argument("--ros", action="store_true", help="Send the footage through the ROS nodes.")
    demo.add_argument(
        "--out",
        type=Path,
        default=Path("out/demo"),
        metavar="DIR",
        help="The folder for the result. Default: %(default)s.",
    )

    run = command("run", "running:run", "Recover the bodies in a recording.", "recording/ --out result --overlay")
    _add_recording(run)
    run.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="The folder for bodies.npz and summary.json."
    )
    run.add_argument(
        "--overlay", action="store_true", help="Also write overlay.mp4, with the meshes drawn over the images."
    )
    _add_settings(run, temporal="full")

    check = command(
        "check",
        "checking:check",
        "Check a calibration against a recording of a person.",
        "recording/ --picture rig.png",
    )
    _add_recording(check)
    check.add_argument("--json", action="store_true", help="Print JSON in place of the table.")
    check.add_argument("--picture", type=Path, metavar="FILE", help="Draw the rig and the reprojections, as a PNG.")
    _add_settings(check, ["zones", "body_model", "weights", "device"])

    calibrate = command(
        "calibrate",
        "rigging:calibrate",
        "Find the cameras' poses from a person, a printed marker or both.",
        "recording/ --out rig.toml --height 1.78",
    )
    _add_recording(calibrate, inputs="*")
    add = calibrate.add_argument
    add("--out", type=Path, metavar="FILE", help="The calibration file to write, in Anipose's TOML format.")
    add("--force", action="store_true", help="Replace the file if it exists.")
    add(
        "--anchor",
        action="append",
        default=[],
        metavar="CAMERA",
        help="Keep this camera's known pose, which fixes the world frame. Two anchors also fix the scale.",
    )
    add("--baseline", nargs=3, metavar=("A", "B", "METRES"), help="The measured distance between two cameras.")
    add(
        "--height",
        type=float,
        metavar="METRES",
        help="The height of the person in the recording, which fixes the scale.",
    )
    add("--write-marker", type=Path, metavar="FILE", help="Only write the marker, as a PDF for A4 or Letter.")
    place = calibrate.add_mutually_exclusive_group().add_argument
    place(
        "--marker-at",
        type=float,
        nargs=6,
        metavar=("X", "Y", "Z", "ROLL", "PITCH", "YAW"),
        help="The marker lies at this pose in the robot's frame, in metres and degrees.",
    )
    place(
        "--marker-on",
        metavar="FRAME",
        help="The marker is fixed to this frame of the bag's TF. The world is then base_link by default.",
    )
    add("--marker-size", type=float, metavar="METRES", help="The black square's measured side. Default: 0.16.")
    _add_settings(calibrate, ["body_model", "weights", "device"])

    view = command("view", "sharing:view", "Show a result in 3D, in Rerun.", "result --save result.rrd")
    view.add_argument("result", type=Path, metavar="DIR", help="A folder that `run` wrote.")
    view.add_argument("--save", type=Path, metavar="FILE", help="Write an .rrd file in place of opening the viewer.")
    view.add_argument(
        "--recording", type=Path, nargs="+", metavar="INPUT", help="The recording, if it has moved since `run` read it."
    )
    view.add_argument("--force", action="store_true", help="Replace the file if it exists.")
    _add_settings(view, ["body_model"])

    export = command("export", "sharing:export", "Write a result for other tools.", "result --format csv")
    export.add_argument("result", type=Path, metavar="DIR", help="A folder that `run` wrote.")
    formats = ("amass", "bvh", "trc", "csv", "bag")
    export.add_argument("--format", required=True, choices=formats, help="The format. docs/export.md describes each.")
    export.add_argument(
        "--out", type=Path, metavar="PATH", help="Where to write the export. Default: in the result's folder."
    )
    export.add_argument("--force", action="store_true", help="Replace an earlier export.")
    _add_settings(export, ["body_model"])

    upgrade = command(
        "upgrade-bag", "sharing:upgrade_bag", "Copy a bag of release 0.1.0 with the current messages.", "old --out new"
    )
    upgrade.add_argument("bag", type=Path, metavar="BAG", help="A ROS 2 bag's folder, or a lone .db3 or .mcap.")
    upgrade.add_argument("--out", type=Path, required=True, metavar="DIR", help="A new folder for the copy.")

    models = command("models", "running:models", "Download the pretrained files now, or mend damaged ones.", "--demo")
    models.add_argument("--demo", action="store_true", help="Also download the demo's footage.")
    models.add_argument("--body", action="store_true", help="Only print the path of the shipped body model.")

    synth = command(
        "synth", "learning:synth", "Render and encode training data.", "cmu/ --garments makehuman/ --out shards"
    )
    synth.add_argument(
        "motions",
        type=Path,
        metavar="DIR",
        help="A folder of motion capture: CMU's ASF/AMC or AMASS .npz, at any depth.",
    )
    synth.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="The folder for the data. Shards that are already there are kept.",
    )
    synth.add_argument(
        "--garments",
        type=Path,
        metavar="DIR",
        help="A folder of MakeHuman's clothes and hair. Without it, clothes are painted on.",
    )
    synth.add_argument(
        "--backgrounds",
        type=Path,
        nargs="+",
        metavar="DIR",
        help="Folders of .jpg backgrounds. Default: Debian's wallpapers.",
    )
    synth.add_argument(
        "--test", action="store_true", help="Make a test set, from motions and clothes that training never sees."
    )
    synth.add_argument("--shards", type=_count, metavar="N", help="How many shards to make. Default: the recipe's.")
    synth.add_argument("--scenes", type=_count, metavar="N", help="Scenes in each shard. Default: the recipe's.")
    synth.add_argument(
        "--recordings", type=_count, nargs="?", const=0, metavar="N", help="Render recordings in place of shards."
    )
    synth.add_argument("--frames", type=_count, metavar="N", help="Frames in each recording. Default: the recipe's.")
    synth.add_argument(
        "--jobs",
        type=_count,
        default=os.cpu_count(),
        metavar="N",
        help="Parallel processes. Default: one for each core.",
    )

    train = command(
        "train",
        "learning:train",
        "Train the fusion networks (PaFF), the temporal one (t-HMMR) or both.",
        "shards --recordings clips --out weights",
    )
    train.add_argument("data", type=Path, nargs="*", metavar="DIR", help="For PaFF: shards, or a labelled recording.")
    train.add_argument("--recordings", type=Path, metavar="DIR", help="For t-HMMR: recordings with labels.npz.")
    train.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="The folder for the weights and the checkpoint."
    )
    train.add_argument("--refine", action="store_true", help="Go on training the PaFF of --weights, and not a new one.")
    train.add_argument(
        "--start-steps", type=_count, metavar="N", help="Steps for the start network. Default: the recipe's."
    )
    train.add_argument(
        "--steps", type=_count, metavar="N", help="Steps for the feedback network. Default: the recipe's."
    )
    train.add_argument("--temporal-steps", type=_count, metavar="N", help="Steps for t-HMMR. Default: the recipe's.")
    _add_settings(train, ["body_model", "weights"])

    adapt = command("adapt", "learning:adapt", "Fine-tune on your own rig, with no labels.", "recording/ --out weights")
    _add_recording(adapt)
    adapt.add_argument("--also", type=Path, nargs="+", default=[], metavar="DIR", help="More recordings to learn from.")
    adapt.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="The folder for the weights. They are written only if they do better.",
    )
    adapt.add_argument("--steps", type=_count, metavar="N", help="Steps of fine-tuning. Default: 1200.")
    _add_settings(adapt, ["body_model", "weights", "device"])

    measure = command("eval", "evaluating:evaluate", "Measure a result, or weights on a test set.", "test --ablations")
    measure.add_argument("subject", type=Path, metavar="DIR", help="Shards; or with --reference, a result.")
    measure.add_argument("--reference", type=Path, metavar="FILE", help="The true bodies, laid out as bodies.npz.")
    measure.add_argument("--sequences", action="store_true", help="DIR holds labelled recordings: measure smoothing.")
    measure.add_argument(
        "--ablations", action="store_true", help="Also measure the paper's ablations and the baselines."
    )
    measure.add_argument("--scenes", type=_count, metavar="N", help="Measure only the first N scenes.")
    measure.add_argument("--json", action="store_true", help="Print JSON in place of the table.")
    _add_settings(measure, ["weights", "body_model"])
    return top


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    logging.basicConfig(format="hmr-ros: %(message)s")
    logging.getLogger("hmr_ros").setLevel(logging.INFO)
    module, function = options.handler.split(":")
    try:
        return int(getattr(importlib.import_module(f"hmr_ros.cli.{module}"), function)(options) or 0)
    except ModuleNotFoundError as error:
        if error.name not in EXTRAS:
            raise
        extra, packages = EXTRAS[error.name]
        message = f"This command needs the `{extra}` extra. Run `{sys.executable} -m pip install {packages}`."
    except HmrError as error:
        message = str(error)
    except OSError as error:
        message = f"{error}. Check the path, its permissions and the free space."
    except KeyboardInterrupt:
        return INTERRUPTED
    print(f"hmr-ros: {message}", file=sys.stderr)
    return 1
