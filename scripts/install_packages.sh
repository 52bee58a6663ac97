#!/bin/sh
# Usage: install_packages.sh VENV NAME... Installs requirements/NAME.txt for each NAME.
set -eu
venv=$1
shift

if [ -z "${ROS_DISTRO:-}" ]; then
    # uv, because pip needs minutes for these two hundred wheels.
    "$venv/bin/python" -m pip install --quiet "$(grep '^uv==' requirements/lock.txt)"
    "$venv/bin/uv" pip install --quiet --python "$venv" --constraint requirements/lock.txt \
        $(printf -- '--requirement requirements/%s.txt ' "$@")
    exit
fi

# ROS is compiled against the system's NumPy, so that stays, and pip adds only what the system lacks.
wanted=$venv/wanted.txt
"$venv/bin/python" -c 'import numpy; print("numpy==" + numpy.__version__)' >"$wanted"
cat $(printf 'requirements/%s.txt ' "$@") >>"$wanted"
# ROS has its own Pinocchio, which pip does not know as `pin`.
if "$venv/bin/python" -c 'import pinocchio' 2>/dev/null; then
    sed -i '/^pin>/d' "$wanted"
fi
"$venv/bin/python" -m pip install --quiet --no-compile --requirement "$wanted"
