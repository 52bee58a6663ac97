"""Topic names that a replay and the nodes must agree on."""


def reference_beside(joint_states: str) -> str:
    """Where a replay on this topic publishes its reference."""
    namespace, slash, _ = joint_states.rpartition("/")
    return f"{namespace}{slash}friction_correction/reference"
