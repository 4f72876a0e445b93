PYTHON ?= python3
export PYTHON

.PHONY: setup demo test lint clean

setup: .venv/bin/ros-env

demo: setup
	.venv/bin/ros-env hmr-ros demo --ros

test: setup .venv/test-tools
	.venv/bin/ros-env python -m pytest -n 2 --dist loadfile

lint: .venv/test-tools
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

clean:
	rm -rf .venv .ros

.venv/installed: setup.cfg requirements.txt scripts/setup_python.sh
	scripts/setup_python.sh
	touch $@

.venv/bin/ros-env: .venv/installed CMakeLists.txt package.xml $(wildcard msg/* srv/* launch/*.py config/*) scripts/setup_ros.sh
	scripts/setup_ros.sh

.venv/test-tools: .venv/installed
	scripts/setup_python.sh test
	touch $@
