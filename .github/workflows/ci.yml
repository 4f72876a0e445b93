name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
  colcon:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
        options: ["", --symlink-install]
    container: ros:${{ matrix.distro }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/hmr_ros
      - name: Install as docs/install.md says
        run: |
          apt-get update && rosdep update
          rosdep install --from-paths src --ignore-src -y
          python3 -m venv --system-site-packages ~/hmr_venv
          ~/hmr_venv/bin/pip install -r src/hmr_ros/requirements.txt "numpy<2" onnxruntime
      - name: Build and test
        run: |
          source "/opt/ros/$ROS_DISTRO/setup.bash" && source ~/hmr_venv/bin/activate
          colcon build --packages-select hmr_ros ${{ matrix.options }}
          colcon test --packages-select hmr_ros --event-handlers console_direct+ --return-code-on-test-failure
      - name: Run the nodes' tests, with ros2 launch, tf2, message_filters and MoveIt's messages
        run: |
          apt-get install -y "ros-$ROS_DISTRO-moveit-msgs" "ros-$ROS_DISTRO-ros2launch"
          source install/setup.bash && source ~/hmr_venv/bin/activate
          pip install --ignore-installed pytest hypothesis "transforms3d>=0.4.1" "numpy<2"
          cd src/hmr_ros && PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest test/nodes
