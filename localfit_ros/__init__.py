"""Instance-based learning for robot arms: grasp memory, friction correction and a distance gate."""

from pkgutil import extend_path

# `msg` and `srv` are generated into the install tree, which a source checkout would otherwise hide.
__path__ = extend_path(__path__, __name__)
