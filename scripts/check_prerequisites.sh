#!/bin/sh
# Usage: check_prerequisites.sh PYTHON. Names everything that the build needs and cannot find.
python=$1
status=0

missing() {
    echo "Missing: $1" >&2
    status=1
}

python_runs() {
    "$python" -c "$1" >/dev/null 2>&1
}

if [ -n "${ROS_DISTRO:-}" ]; then
    python_runs 'import rclpy' ||
        missing "rclpy for $python, although ROS 2 $ROS_DISTRO is sourced. Name the Python of that ROS: make PYTHON=/usr/bin/python3"
    command -v cmake >/dev/null || missing "CMake (apt install cmake)"
elif [ "$(uname -sm)" != "Linux x86_64" ]; then
    missing "Linux on x86-64, which the ROS wheels need; this is $(uname -sm). Install ROS 2 Jazzy and source it"
fi

if python_runs 'import sys; assert (3, 10) <= sys.version_info[:2] <= (3, 13)'; then
    python_runs 'import ensurepip, venv' || missing "Python's venv module (apt install python3-venv)"
    python_runs 'import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' ||
        missing "Python's headers (apt install python3-dev)"
else
    found=$("$python" --version 2>/dev/null) || found="not installed"
    missing "Python 3.10 to 3.13; $python is ${found:-older}. Name another: make PYTHON=python3.12"
fi

command -v "${CXX:-c++}" >/dev/null || missing "a C++ compiler (apt install g++)"

exit $status
