name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  without-ros:
    runs-on: ubuntu-24.04
    strategy:
      matrix:
        python: ["3.10", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: make test
      - run: make test-oldest
        if: matrix.python == '3.10'

  colcon:
    runs-on: ubuntu-24.04
    container: ros:jazzy
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/localfit_ros
      - name: Install the dependencies
        run: |
          apt-get update
          apt-get install --yes python3-venv ros-jazzy-ros2-control ros-jazzy-ros2-controllers
          rosdep update
          rosdep install --from-paths src --ignore-src --rosdistro jazzy --default-yes
          python3 -m venv --system-site-packages venv
          touch venv/COLCON_IGNORE
          venv/bin/pip install 'numpy<2' 'coverage>=7.6.1' faiss-cpu 'mcap>=1.3' 'numba<0.69' 'rosbags>=0.11' pypcd4 trimesh
      - name: Build and test
        run: |
          source /opt/ros/jazzy/setup.bash
          source venv/bin/activate
          python -m colcon build
          python -m colcon test --event-handlers console_direct+ --return-code-on-test-failure
