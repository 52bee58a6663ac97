"""Classes that declare a node's topics and services by name and type.

Each node lists its topics and services as class attributes, and docs/reference.md is generated from
those attributes.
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
    """Return the topic on which a log replay publishes the desired joint motion.

    The topic is `friction_correction/reference`, in the namespace of the topic `joint_states`. For
    example, `/replay/joint_states` gives `/replay/friction_correction/reference`.
    """
    namespace, slash, _ = joint_states.rpartition("/")
    return f"{namespace}{slash}friction_correction/reference"
