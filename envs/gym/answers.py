"""Checks of what an environment's `reset` and `step` return, with errors that say how to mend it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from echelon.core.errors import InputError


def checked_reset(name: str, answer: Any) -> Any:
    """Returns the observation in what `reset` gave."""
    if not (isinstance(answer, tuple | list) and len(answer) == 2 and isinstance(answer[1], Mapping | None)):
        raise InputError(f"{name}: reset gave no info, as in the old gym interface; return (observation, info)")
    return answer[0]


def checked_step(name: str, answer: Any) -> tuple[Any, float, bool, bool, Mapping[str, Any]]:
    """Returns what `step` gave, with the reward and the two flags as plain values."""
    count = len(answer) if isinstance(answer, tuple | list) else 1
    if count != 5:
        given = "4 values, the old gym interface" if count == 4 else f"{answer!r:.60}"
        raise InputError(f"{name}: step gave {given}; return (observation, reward, terminated, truncated, info)")
    observation, reward, terminated, truncated, info = answer
    if not isinstance(info, Mapping):
        raise InputError(f"{name}: the info of step is {info!r:.60}; return a dict, which may be empty")
    reward = _number(name, "the reward", reward)
    terminated = bool(_number(name, "terminated", terminated))
    truncated = bool(_number(name, "truncated", truncated))
    return observation, reward, terminated, truncated, info


def checked_success(name: str, key: str, value: Any) -> bool:
    """Returns whether a value of info tells of success. Of a dict, the entry "task" does, as in robomimic."""
    told = value["task"] if isinstance(value, Mapping) and "task" in value else value
    if isinstance(told, np.ndarray) and told.size == 1:
        told = told.item()
    if told is None or (isinstance(told, int | float | np.number | np.bool_) and told in (0, 1)):
        return bool(told)
    raise InputError(
        f'{name}: info["{key}"] is {value!r:.60}, but success must be one bool, 0 or 1; return that, or name another '
        "key of info with task.success"
    )


def _number(name: str, what: str, value: Any) -> float:
    if isinstance(value, float | int):
        return float(value)
    array = np.asarray(value)
    if array.size != 1:
        raise InputError(f"{name}: {what} has {array.size} values; step must return one")
    try:
        return float(array.item())
    except TypeError, ValueError:
        raise InputError(f"{name}: {what} is {value!r:.60}; step must return one number") from None
