"""Declarations of topics and services.

A node declares its own as class attributes, from which the reference manual is generated.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Endpoint:
    """The name of a topic or service, and its message or service class."""

    name: str
    kind: type


class InputTopic(Endpoint):
    """A topic to which a node subscribes."""

    role = "input"


class OutputTopic(Endpoint):
    """A topic on which a node publishes."""

    role = "output"


class Service(Endpoint):
    """A service that a node offers."""

    role = "service"


def reference_beside(joint_states: str) -> str:
    """Return the topic on which a replay publishes the reference motion.

    It is in the same namespace as `joint_states`, the topic of the replayed joint states.
    """
    namespace, slash, _ = joint_states.rpartition("/")
    return f"{namespace}{slash}friction_correction/reference"
