"""A client for the services of ros2_control's controller manager."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import yaml
from controller_manager_msgs import srv

from localfit_ros.errors import LocalfitError
from localfit_ros.nodes.caller import Caller
from localfit_ros.nodes.messages import to_duration

_NAME = "controller_manager"
_SWITCH_TIME = 5.0  # Seconds that the manager may take to switch controllers.


class ControllerManager:
    """A blocking client that lists, loads and switches ros2_control controllers.

    Each method raises LocalfitError if the controller manager refuses the request.
    """

    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    def controllers(self) -> dict[str, Any]:
        """Return the ControllerState message of each loaded controller, by name."""
        reply = self._caller.call(srv.ListControllers, f"{_NAME}/list_controllers")
        return {one.name: one for one in reply.controller}

    def types(self) -> list[str]:
        """Return the types of controller that the manager can load."""
        reply = self._caller.call(srv.ListControllerTypes, f"{_NAME}/list_controller_types")
        return list(reply.types)

    def is_active(self, name: str) -> bool:
        """Return whether a controller is loaded and active."""
        return bool(getattr(self.controllers().get(name), "state", "") == "active")

    def load(self, name: str, kind: str = "", values: Mapping[str, Any] | None = None) -> None:
        """Load the controller `name`, optionally with a given plugin type and parameters.

        Args:
            name: The controller's name.
            kind: The controller's plugin type. If empty, the manager uses the type it already has.
            values: The controller's parameters, which replace any parameter file that a spawner
                set. They are passed as node arguments, because the manager may not be able to read
                this process's files.
        """
        caller, values, arguments = self._caller, values or {}, f"{name}.node_options_args"
        before, changes = caller.parameters(_NAME), dict[str, Any]()
        if values:
            rules = [word for rule in _rules(values) for word in ("-p", rule)]
            changes[arguments] = [*before.get(arguments, []), "--ros-args", *rules]
            changes[f"{name}.params_file"] = []
        if kind:
            changes[f"{name}.type"] = kind
        caller.set_parameters(_NAME, changes)
        try:
            self._ask(srv.LoadController, "load_controller", f"load {name}", name=name)
        finally:  # Restore the manager's parameters, so that later loads are not affected.
            restored = {key: before.get(key, type(value)()) for key, value in changes.items()}
            caller.set_parameters(_NAME, restored)
        caller.forget_clients(f"{name}/")
        # The user's parameter file can override a node argument, so set any value that differs.
        live = caller.parameters(name)
        caller.set_parameters(name, {k: v for k, v in values.items() if live.get(k, v) != v})

    def configure(self, name: str) -> None:
        """Make a loaded controller ready to activate."""
        self._ask(srv.ConfigureController, "configure_controller", f"configure {name}", name=name)

    def unload(self, name: str) -> None:
        """Unload an inactive controller. Do nothing if the controller is not loaded."""
        if name in self.controllers():
            self._ask(srv.UnloadController, "unload_controller", f"unload {name}", name=name)

    def switch(self, start: Sequence[str], stop: Sequence[str]) -> None:
        """Activate the controllers in `start` and deactivate those in `stop`, in one control cycle.

        If any controller cannot be switched, none is. Controllers that are already in the requested
        state are skipped.
        """
        active = [name for name, one in self.controllers().items() if one.state == "active"]
        start = [name for name in start if name not in active]
        stop = [name for name in stop if name in active]
        if start or stop:
            self._ask(
                srv.SwitchController,
                "switch_controller",
                f"activate {' and '.join(start)}",
                activate_controllers=start,
                deactivate_controllers=stop,
                strictness=srv.SwitchController.Request.STRICT,
                activate_asap=True,
                timeout=to_duration(_SWITCH_TIME),
            )

    def _ask(self, kind: Any, service: str, what: str, /, **fields: Any) -> None:
        """Call a controller manager service of type `kind`, and raise LocalfitError if it fails.

        `fields` fill the request. `what` names the action in the error, as in "load
        arm_controller".
        """
        reply = self._caller.call(kind, f"{_NAME}/{service}", **fields)
        if not reply.ok:
            cause = " ".join(getattr(reply, "message", "").split()) or "Its log says why."
            raise LocalfitError(f"The controller manager could not {what}. {cause}")


def _rules(values: Mapping[str, Any]) -> list[str]:
    """Return parameters as `name:=value` strings for ROS's `-p` command-line option.

    Parameters whose value is an empty list are left out, because that syntax cannot express one.
    """
    return [f"{name}:={_yaml(value)}" for name, value in values.items() if value != []]


def _yaml(value: Any) -> str:
    """Return a parameter's value as YAML on one line."""
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    # Left bare, a joint named y would be read as true.
    style = '"' if isinstance(value, str) else None
    return str(yaml.safe_dump(value, default_style=style, width=math.inf).partition("\n")[0])
