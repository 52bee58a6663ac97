"""Lets a package export names whose modules are imported only when a name is first used."""

import ast
from importlib import import_module
from pathlib import Path
from typing import Any


def export_lazily(package: dict[str, Any]) -> None:
    """Export each `from module import name as name` in a package's `if TYPE_CHECKING` block.

    Type checkers read those imports too, so each name is written only once.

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
