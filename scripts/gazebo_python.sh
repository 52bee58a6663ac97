#!/bin/sh
# Usage: gazebo_python.sh PYTHON FOLDER. Prints a Python that has Gazebo Harmonic's bindings:
# PYTHON if it has them, and otherwise that of a conda-forge environment, which it makes in FOLDER.
set -eu
python=$1
folder=$PWD/$2

has_gazebo() {
    "$1" -c 'import gz.math7, gz.sim8' >/dev/null 2>&1
}

refuse() {
    echo "$python cannot import Gazebo Harmonic's bindings. $1" >&2
    exit 1
}

if has_gazebo "$python"; then
    echo "$python"
    exit
fi
[ -z "${ROS_DISTRO:-}" ] ||
    refuse "Install python3-gz-sim8 and python3-gz-math7, or use a shell that has not sourced ROS."

if ! has_gazebo "$folder/bin/python"; then
    command -v micromamba >/dev/null ||
        refuse "Install micromamba, and this will fetch them: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
    echo "Installing Gazebo Harmonic in $folder, which takes 3 GB ..." >&2
    rm -rf "$folder"
    micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge \
        python=3.11 gz-sim8-python gz-math7-python >&2
fi
echo "$folder/bin/python"
