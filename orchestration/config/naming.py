"""What an experiment's folder is called, and whether a folder holds this experiment or another."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from echelon.core.data_file import file_keys
from echelon.core.errors import InputError
from echelon.core.settings import flatten
from echelon.core.storage import Location
from echelon.orchestration.config.experiment import Experiment, layered_settings
from echelon.orchestration.config.overrides import Override
from echelon.runs.folder import RunFolder
from echelon.runs.identity import ADJUSTABLE, PER_SEED, code_digest

_LABEL_LENGTH = 60  # characters, without the dashes and the hash
_HASH_LENGTH = 8


def default_name(experiment: Experiment) -> str:
    """Returns a folder name that only the experiment decides, so that the same command or suite finds it again."""
    return run_name(experiment.recipe.name, experiment.task.name, experiment.settings.seed, label(experiment))


def stored_name(name: str, experiment: Experiment, out: Location, present: Sequence[str], **per_seed: Any) -> str:
    """Returns the name under which `out`, which has the folders `present`, holds a run whose default name is `name`.

    Earlier releases hashed the exact text of a user's method, so such a run's name may end in another hash.
    """
    sources = experiment.recipe.sources
    if not sources or name in present:
        return name
    same = {}  # the sources of the folders that hold this experiment
    for other in present:
        if other[:-_HASH_LENGTH] == name[:-_HASH_LENGTH]:
            with suppress(InputError, OSError):
                stored = RunFolder(out / other).stored()
                if not differences(experiment, stored, **per_seed):
                    same[other] = stored["sources"]
    return max(same, key=lambda other: same[other] == sources, default=name)


def configuration_name(experiment: Experiment) -> str:
    """Returns the name that the seeds of one configuration share, such as hiro-AntMaze-c_train=5."""
    return "-".join(filter(None, [experiment.recipe.name, experiment.task.name, label(experiment)]))


def run_name(method: str, task: str, seed: int, label: str) -> str:
    """Returns a folder name such as hiro-AntMaze-seed0-c_train=5."""
    name = re.sub(r"[^\w-]+", "-", f"{method.removesuffix('()')}-{task}-seed{seed}")
    return f"{name}-{label}" if label else name


def label(experiment: Experiment) -> str:
    """Returns the settings that differ from the preset's, with a hash of whatever a folder's name cannot show."""
    preset = experiment.settings.preset
    code = _code(experiment.recipe.sources)
    changed = _changed_from_defaults(experiment)
    words = [f"{key}={_word(value)}" for key, value in changed.items()]
    if preset != "fast":
        words.insert(0, preset)
    plain = [word for word in words if re.fullmatch(r"[\w.=,-]+", word, re.ASCII)]
    shown = _first_that_fit(plain)
    if shown != words or code:
        shown.append(hashlib.sha256(json.dumps([changed, code]).encode()).hexdigest()[:_HASH_LENGTH])
    return "-".join(shown)


def _first_that_fit(words: list[str]) -> list[str]:
    fitting = list(words)
    while sum(map(len, fitting)) > _LABEL_LENGTH:
        fitting.pop()
    return fitting


def differences(experiment: Experiment, stored: Mapping[str, Any], **per_seed: Any) -> dict[str, str]:
    """Returns, by key, what makes a stored config another experiment than this one with the settings `per_seed`."""
    if stored["task"] == experiment.task.name:
        experiment = experiment.as_stored(stored)
    old = _identity(stored)
    new = _identity(experiment.config()) | per_seed
    files = file_keys(experiment.recipe.settings)

    def described(key: str) -> str:
        if key == "sources":
            return "the method's source has changed"
        if key in files and old.get(key):
            return f"{key} has changed, and the run has its own in {key}/"
        return f"{key} is {old.get(key)!r} there and {new.get(key)!r} here"

    # Another method, task or preset explains all the other differences.
    for keys in (("method", "task"), ("preset",), sorted({*old, *new})):
        if differing := [key for key in keys if old.get(key) != new.get(key)]:
            return {key: described(key) for key in differing}
    return {}


def _changed_from_defaults(experiment: Experiment) -> dict[str, Any]:
    preset = Override("preset", experiment.settings.preset)
    plain = replace(
        experiment,
        settings=layered_settings(experiment.recipe, experiment.task, [preset]),
        task_settings=type(experiment.task_settings)(),
    )
    defaults = _identity(plain.config())
    values = {key: value for key, value in _identity(experiment.config()).items() if key not in PER_SEED}
    return {key: value for key, value in values.items() if key not in defaults or defaults[key] != value}


def _identity(config: Mapping[str, Any]) -> dict[str, Any]:
    """Returns, by dotted key, all that must stay the same when a run is resumed."""
    settings = {key: value for key, value in flatten(config["settings"]) if key not in ADJUSTABLE}
    code = {"method": config["method"], "task": config["task"], "sources": _code(config["sources"])}
    return code | dict(sorted(settings.items()))


def _code(sources: Mapping[str, str] | None) -> str | None:
    return code_digest(sources) if sources else None


def _word(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(each, int | float) for each in value):
        return ",".join(map(str, value))
    return value if isinstance(value, str) else json.dumps(value)
