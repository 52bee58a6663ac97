"""Topics and services. A node declares its own as class attributes, which the reference lists."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Endpoint:
    """A name, and its message or service class."""

    name: str
    kind: type


class InputTopic(Endpoint):
    role = "input"


class OutputTopic(Endpoint):
    role = "output"


class Service(Endpoint):
    role = "service"


def reference_beside(joint_states: str) -> str:
    """Where a replay on this topic publishes its reference."""
    namespace, slash, _ = joint_states.rpartition("/")
    return f"{namespace}{slash}friction_correction/reference"
