"""Lets a package export names whose modules are imported only when a name is first used."""

import ast
from importlib import import_module
from pathlib import Path
from typing import Any


def export_lazily(package: dict[str, Any]) -> None:
    """Make a package import each of its public names only when that name is first used.

    The public names are found by parsing the package's `__init__.py` for statements of the form
    `from module import name as name`. Those go under `if TYPE_CHECKING`, where type checkers read
    them too, so each name is listed only once.

    Args:
        package: The `globals()` of the package's `__init__.py`.
    """
    nodes = ast.walk(ast.parse(Path(package["__file__"]).read_bytes()))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    modules = {one.name: str(node.module) for node in imports for one in node.names if one.asname}

    def find(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module {package['__name__']!r} has no attribute {name!r}")
        return package.setdefault(name, getattr(import_module(modules[name]), name))

    package.update(__all__=list(modules), __getattr__=find, __dir__=lambda: list(modules))
