"""`localfit compile`: what a node would otherwise do during its first start."""

from localfit_ros.cli.output import say


def compile_loops() -> None:
    """Compile the nodes' hot loops now. colcon and make do this for you, and pip cannot."""
    from localfit_ros.demo.precompile import precompile

    say("Compiling the hot loops. The first time takes up to a minute.")
    precompile()
