"""What only other releases of ROS would show."""

from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_our_package_is_installed_after_the_empty_one_that_newer_ament_generates():
    lines = (ROOT / "CMakeLists.txt").read_text().splitlines()
    (ours,) = [number for number, line in enumerate(lines) if line.startswith("install(DIRECTORY ${PROJECT_NAME} ")]
    assert ours > lines.index("ament_package()")


def test_the_pip_line_renews_the_transforms3d_that_our_numpy_breaks_on_humble():
    lines = (ROOT / "docs/install.md").read_text().splitlines()
    assert any("hmr_ros/requirements.txt" in line and '"transforms3d>=0.4.1"' in line for line in lines)
