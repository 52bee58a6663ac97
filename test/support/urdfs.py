"""URDFs of any shape, with joints and nothing else."""

import numpy as np

LIMITS = {"lower": -3, "upper": 3, "velocity": 2, "effort": 50}


def joint(name, parent="base", kind="revolute", *, mimic="", inner="", **limits):
    """A joint on the link that `parent` moves. A limit of None is left out."""
    given = (f'{key}="{value}"' for key, value in (LIMITS | limits).items() if value is not None)
    return (
        f'<link name="{name}_link"/><joint name="{name}" type="{kind}">'
        f'<parent link="{parent}_link"/><child link="{name}_link"/><limit {" ".join(given)}/>'
        + (f'<mimic joint="{mimic}"/>' if mimic else "")
        + f"{inner}</joint>"
    )


def chain(names, parent="base", **options):
    """Joints `a b c`, each on the one before."""
    pairs = zip(names.split(), [parent, *names.split()], strict=False)
    return "".join(joint(name, above, **options) for name, above in pairs)


def robot(*joints):
    return f'<robot name="robot"><link name="base_link"/>{"".join(joints)}</robot>'


def random_tree(seed):
    """Seven links on joints of every kind, with any origin and axis, and a mimic joint."""
    random, parts = np.random.default_rng(seed), ['<link name="link0"/>']

    def three(size=1.0):
        return " ".join(map(str, random.normal(0, size, 3)))

    for number in range(1, 8):
        kinds = ["revolute", "continuous", "prismatic", *["fixed"] * (2 < number < 7)]
        parent = number - 1 if random.random() < 0.7 else random.integers(number)
        mimic = '<mimic joint="joint1" multiplier="-0.5" offset="0.2"/>' * (number == 7)
        parts.append(
            f"""<link name="link{number}"><inertial><origin xyz="{three(0.1)}" rpy="{three()}"/>
            <mass value="{random.uniform(0.2, 3)}"/>
            <inertia ixx="0.02" iyy="0.03" izz="0.04" ixy="0" ixz="0" iyz="0"/></inertial></link>
            <joint name="joint{number}" type="{random.choice(kinds)}">{mimic}
            <parent link="link{parent}"/><child link="link{number}"/><axis xyz="{three()}"/>
            <origin xyz="{three(0.2)}" rpy="{three()}"/>
            <limit lower="-3" upper="3" velocity="3" effort="100"/></joint>"""
        )
    return f'<robot name="tree">{"".join(parts)}</robot>'
