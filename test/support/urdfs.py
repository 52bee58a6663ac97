"""URDFs of any shape, with joints and nothing else."""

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
