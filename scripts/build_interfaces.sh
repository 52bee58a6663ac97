#!/bin/sh
# Usage: build_interfaces.sh VENV [CMAKE_OPTION]...
# Installs the generated interfaces and the executables in VENV, and points it at this checkout.
set -eu
venv=$(realpath "$1")
shift
build=$venv/build
site=$("$venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')

export PATH="$venv/bin:$PATH"
export AMENT_PREFIX_PATH="$venv${AMENT_PREFIX_PATH:+:$AMENT_PREFIX_PATH}"
export CMAKE_PREFIX_PATH="$AMENT_PREFIX_PATH"

# From nothing each time: the generators leave the code of a deleted message behind.
rm -rf "$build"
mkdir "$build"
{
    cmake -S . -B "$build" -DCMAKE_INSTALL_PREFIX="$venv" -DPython3_EXECUTABLE="$venv/bin/python" \
        -DBUILD_TESTING=OFF -DINSTALL_SOURCES=OFF "$@" &&
        cmake --build "$build" --parallel "$(nproc)" &&
        rm -rf "$site/localfit_ros" &&
        cmake --install "$build"
} >"$build/log" 2>&1 || {
    tail -n 40 "$build/log" >&2
    echo "The interfaces did not build. The whole log is $build/log." >&2
    exit 1
}

# Without its own __init__.py, the installed package only adds msg and srv to the checkout's.
rm "$site/localfit_ros/__init__.py"
echo "$PWD" >"$site/localfit_ros.pth"
ln -sfn "$PWD/config" "$venv/share/localfit_ros/"
# File by file, because `ros2 launch` does not look inside a linked folder.
mkdir -p "$venv/share/localfit_ros/launch"
ln -sf "$PWD"/launch/*.py "$venv/share/localfit_ros/launch/"
