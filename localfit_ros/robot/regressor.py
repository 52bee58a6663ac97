"""Compute the torque regressor of a kinematic tree, in compiled code.

Joint torque is linear in each body's ten inertial parameters, and the regressor is the matrix of
those coefficients. The parameters are the body's mass, its three first moments, and its inertia
about its own origin as xx, xy, yy, xz, yz, zz. That is Pinocchio's order, and the tests compare the
result with Pinocchio's. One pass gives every torque that a control step needs, in less time than
one call to Pinocchio takes from Python.
"""

import math
from typing import NamedTuple

import numpy as np

from localfit_ros.arrays import Floats, Structs
from localfit_ros.compiled import compiled, compiled_in_place

PARAMETERS = 10
MOMENTS = 4  # Mass and first moments: all that gravity depends on.

_VECTOR = np.float64, (3,)
BODY = np.dtype(
    [
        ("parent", np.int64),  # An earlier body, or -1 for the base.
        ("joint", np.int64),  # The driven joint that moves it.
        ("gearing", np.float64),  # Its own joint's travel per unit of the driven joint's.
        ("sliding", np.int64),
        ("axis", *_VECTOR),
        ("origin", *_VECTOR),  # In its parent's frame, with the joint at zero.
        ("rotation", np.float64, (3, 3)),  # Parent frame to body frame, with the joint at zero.
    ]
)

_GRAVITY = 9.81
_SPIN, _SPIN_RATE, _ACCELERATION, _UP = range(4)
_LINEAR, _ANGULAR = range(2)

Vector = tuple[float, float, float]
UPRIGHT = 0.0, 0.0, 1.0


class Regressor(NamedTuple):
    """The matrices that map B bodies' inertial parameters to J joint torques, at one arm state.

    `update_regressor` fills the arrays in place. Each body's vectors are in that body's frame.
    """

    bodies: Structs  # (B,) of BODY.
    whole: Floats  # (J, B, PARAMETERS): each joint's torque per unit of each parameter.
    gravity: Floats  # (J, B, MOMENTS): the same pose, at rest.
    motion: Floats  # (B, 4, 3): angular velocity and acceleration, linear acceleration, -gravity.
    jacobian: Floats  # (B, J, 2, 3): each body's linear and angular velocity per unit joint speed.
    base_up: Floats  # (3,): gravity's opposite in the base's frame, in m/s².

    @classmethod
    def of(cls, bodies: Structs, joints: int, up: Vector = UPRIGHT) -> "Regressor":
        """Allocate a zero-filled regressor for a kinematic tree with `joints` driven joints.

        `bodies` has one BODY record per link. `up` is the direction opposite to gravity in the
        base's frame, as a multiple of standard gravity.
        """
        count = len(bodies)
        return cls(
            bodies,
            np.zeros((joints, count, PARAMETERS)),
            np.zeros((joints, count, MOMENTS)),
            np.zeros((count, 4, 3)),
            np.zeros((count, joints, 2, 3)),
            _GRAVITY * np.array(up),
        )


@compiled_in_place
def update_regressor(
    regressor: Regressor, position: Floats, velocity: Floats, acceleration: Floats
) -> None:
    """Recompute each joint's torque per unit of each inertial parameter, in `regressor`.

    The other arguments have one value for each joint. Each body's motion follows from its parent's
    by the Newton-Euler recursion. The torque that its parameters need at each joint then follows
    from the principle of virtual work.
    """
    bodies, whole, gravity, motion, jacobian, base_up = regressor
    zero = 0.0, 0.0, 0.0
    for number in range(len(bodies)):
        body = bodies[number]
        parent, axis, origin = body["parent"], _vector(body["axis"]), _vector(body["origin"])
        travel = body["gearing"] * position[body["joint"]]
        own_speed = _times(axis, body["gearing"] * velocity[body["joint"]])
        own_rate = _times(axis, body["gearing"] * acceleration[body["joint"]])
        sliding = body["sliding"] != 0
        turn = _frame(body["rotation"], axis, 0.0 if sliding else travel)
        if sliding:
            slide = _dot(turn[0], axis), _dot(turn[1], axis), _dot(turn[2], axis)
            origin = _plus(origin, _times(slide, travel))

        spin, spin_rate, linear, up = zero, zero, zero, _vector(base_up)
        if parent >= 0:
            spin, spin_rate = _vector(motion[parent, _SPIN]), _vector(motion[parent, _SPIN_RATE])
            linear, up = _vector(motion[parent, _ACCELERATION]), _vector(motion[parent, _UP])
        swing = _plus(_cross(spin_rate, origin), _cross(spin, _cross(spin, origin)))
        linear = _inwards(turn, _plus(linear, swing))
        spin, spin_rate, up = _inwards(turn, spin), _inwards(turn, spin_rate), _inwards(turn, up)
        if sliding:
            linear = _plus(_plus(linear, own_rate), _times(_cross(spin, own_speed), 2.0))
        else:
            spin_rate = _plus(_plus(spin_rate, own_rate), _cross(spin, own_speed))
            spin = _plus(spin, own_speed)
        for place, vector in enumerate((spin, spin_rate, linear, up)):
            _store(motion[number, place], vector)

        for joint in range(len(position)):
            along, about = zero, zero
            if parent >= 0:
                along = _vector(jacobian[parent, joint, _LINEAR])
                about = _vector(jacobian[parent, joint, _ANGULAR])
            if along == zero and about == zero and joint != body["joint"]:
                jacobian[number, joint] = whole[joint, number] = gravity[joint, number] = 0.0
                continue
            along = _inwards(turn, _plus(along, _cross(about, origin)))
            about = _inwards(turn, about)
            if joint == body["joint"] and sliding:
                along = _plus(along, _times(axis, body["gearing"]))
            elif joint == body["joint"]:
                about = _plus(about, _times(axis, body["gearing"]))
            _store(jacobian[number, joint, _LINEAR], along)
            _store(jacobian[number, joint, _ANGULAR], about)
            _fill(whole[joint, number], along, about, spin, spin_rate, _plus(linear, up))
            gravity[joint, number, 0] = _dot(along, up)
            _store(gravity[joint, number, 1:], _cross(up, about))


@compiled
def torques_along(regressor: Regressor, motion: Floats, parameters: Floats) -> Floats:
    """Return the joint torques along a motion, for each of k sets of inertial parameters.

    Args:
        regressor: The regressor of an arm with B bodies and J joints. It is overwritten.
        motion: The joint positions, velocities and accelerations at n times, with shape (3, n, J).
        parameters: The inertial parameters, with one set in each column and shape (10 B, k).

    Returns:
        The torques in N m, with shape (n, J, k).
    """
    found = np.empty((*motion.shape[1:], parameters.shape[1]))
    for row in range(len(found)):
        update_regressor(regressor, motion[0, row], motion[1, row], motion[2, row])
        found[row] = regressor.whole.reshape(motion.shape[2], -1) @ parameters
    return found


@compiled_in_place
def torque_of(rows: Floats, parameters: Floats) -> float:
    """Return one joint's torque in N m, by multiplying its regressor by the inertial parameters.

    `parameters` has shape (B, 10), for B bodies. `rows` has shape (B, k), and holds the joint's
    torque per unit of each body's first k parameters.
    """
    torque = 0.0
    for body in range(rows.shape[0]):
        for place in range(rows.shape[1]):
            torque += rows[body, place] * parameters[body, place]
    return torque


@compiled_in_place
def _fill(
    row: Floats, along: Vector, about: Vector, spin: Vector, spin_rate: Vector, felt: Vector
) -> None:
    """Write into `row` one joint's torque per unit of each of one body's ten inertial parameters.

    `along` and `about` are the body's linear and angular velocity for a unit speed of the joint.
    `spin` and `spin_rate` are the body's actual angular velocity and angular acceleration. `felt`
    is the acceleration of the body's origin minus the acceleration of gravity.
    """
    row[0] = _dot(along, felt)
    swung = _plus(_cross(along, spin_rate), _cross(spin, _cross(spin, along)))
    _store(row[1:], _plus(swung, _cross(felt, about)))
    gyroscopic, place = _cross(about, spin), MOMENTS
    for i in range(3):
        for k in range(i + 1):
            row[place] = about[i] * spin_rate[k] + gyroscopic[i] * spin[k]
            if k != i:
                row[place] += about[k] * spin_rate[i] + gyroscopic[k] * spin[i]
            place += 1


@compiled_in_place
def _frame(rotation: Floats, axis: Vector, angle: float) -> tuple[Vector, Vector, Vector]:
    """Return the x, y and z axes of a parent link, expressed in its child link's frame.

    The columns of `rotation` are those axes with the joint at zero. The joint has since turned by
    `angle` radians about the unit vector `axis`.
    """
    sine, cosine = math.sin(angle), math.cos(angle)
    return (
        _turned(_vector(rotation[:, 0]), axis, -sine, cosine),
        _turned(_vector(rotation[:, 1]), axis, -sine, cosine),
        _turned(_vector(rotation[:, 2]), axis, -sine, cosine),
    )


@compiled_in_place
def _turned(vector: Vector, axis: Vector, sine: float, cosine: float) -> Vector:
    """Rotate a vector about a unit axis, by Rodrigues' formula."""
    in_plane = _plus(_times(vector, cosine), _times(_cross(axis, vector), sine))
    return _plus(in_plane, _times(axis, _dot(axis, vector) * (1 - cosine)))


@compiled_in_place
def _inwards(frame: tuple[Vector, Vector, Vector], vector: Vector) -> Vector:
    """Convert a vector from a parent link's frame to its child link's frame.

    `frame` holds the parent's x, y and z axes, expressed in the child's frame.
    """
    x, y, z = frame
    return _plus(_plus(_times(x, vector[0]), _times(y, vector[1])), _times(z, vector[2]))


# Vectors are tuples, which stay in registers. Small arrays would have to be allocated.


@compiled_in_place
def _vector(values: Floats) -> Vector:
    return values[0], values[1], values[2]


@compiled_in_place
def _store(values: Floats, vector: Vector) -> None:
    values[0], values[1], values[2] = vector


@compiled_in_place
def _plus(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@compiled_in_place
def _times(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@compiled_in_place
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled_in_place
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
