"""What another process needs to make an environment as `gymnasium.make` would make it in this one."""

import importlib
import pickle
import sys
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from echelon.core.pickling import dumps
from echelon.envs.gym import minigrid

_SCRIPT = "__main__"


@dataclass(frozen=True)
class Registration:
    """A registered environment, and the keyword arguments of `gymnasium.make`."""

    spec: EnvSpec
    args: Mapping[str, Any]
    module: str  # the one that the task's name imports, if any
    from_script: Mapping[str, Any]  # what entry points such as "__main__:Arm" name, since a worker has another __main__
    others: Mapping[str, bytes]  # pickled registrations, by id, for an entry point that calls gymnasium.make itself

    @staticmethod
    def of(task: str, args: Mapping[str, Any]) -> Registration:
        """Returns the registration of a task named `Id-v0` or `module:Id-v0`."""
        module, _, env_id = task.rpartition(":")
        registration = _own_registration(gymnasium.spec(env_id))
        others = {}
        if callable(registration.spec.entry_point) or registration.from_script:
            for spec in gymnasium.registry.values():
                with suppress(Exception):  # most have nothing to do with this task
                    others[spec.id] = dumps(_own_registration(spec))
        return replace(registration, args=args, module=module, others=others)

    def with_args(self, **args: Any) -> Registration:
        return replace(self, args={**self.args, **args})

    def make(self) -> gymnasium.Env[Any, Any]:
        if self.module:
            importlib.import_module(self.module)
        try:
            return self._make()
        except gymnasium.error.UnregisteredEnv:
            self._register_others()
            return self._make()

    def _make(self) -> gymnasium.Env[Any, Any]:
        self._name_script_objects()
        args: dict[str, Any] = {"disable_env_checker": True, **deepcopy(dict(self.args))}
        env = gymnasium.make(self.spec, **args)
        return minigrid.with_success(env) if minigrid.is_minigrid(env) else env

    def _name_script_objects(self) -> None:
        for name, value in self.from_script.items():
            vars(sys.modules[_SCRIPT]).setdefault(name, value)

    def _register_others(self) -> None:
        for env_id in self.others.keys() - gymnasium.registry.keys():
            with suppress(Exception):  # one that is needed after all is named by the next make
                other = pickle.loads(self.others[env_id])
                other._name_script_objects()
                gymnasium.registry[env_id] = other.spec


def _own_registration(spec: EnvSpec) -> Registration:
    """Returns what one registered environment needs, leaving out any others that it makes."""
    entry_points = [spec.entry_point, *(wrapper.entry_point for wrapper in spec.additional_wrappers)]
    in_script = [each for each in entry_points if isinstance(each, str) and each.startswith(f"{_SCRIPT}:")]
    from_script = {each.partition(":")[2]: load_env_creator(each) for each in in_script}
    return Registration(spec, args={}, module="", from_script=from_script, others={})
