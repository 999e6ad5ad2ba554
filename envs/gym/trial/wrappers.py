"""Whether an environment's wrappers change observations or rewards by what they saw in earlier episodes."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from echelon.envs.gym.env_copy import EnvCopy
from echelon.envs.gym.spec import GymSpec
from echelon.envs.gym.trial.episodes import SHORT_STEPS, Episode, global_generators, play
from echelon.envs.gym.trial.interface import NO_NORMALISING

Answers = list[tuple[Any, ...]]  # of the bare environment's `reset` and `step`, in order


@dataclass(frozen=True)
class _Recording:
    """Some earlier episodes and then one more, which is the same for every history if the environment repeats."""

    history: Answers
    inner: Answers  # of the last episode
    outer: Episode  # the last episode, as the wrappers showed it


def adaptive_wrapper_fault(name: str, spec: GymSpec, wrappers: Sequence[str]) -> str | None:
    """Returns a fault if the wrappers show one and the same episode differently after different earlier ones."""
    with suppress(Exception):  # a simulator may refuse to run here, or a wrapper to work on recorded answers
        if wrappers and _adapts(spec):
            return (
                f"a wrapper of {name} ({', '.join(wrappers)}) changes observations or rewards by what it saw in "
                "earlier episodes, as running statistics do, so an evaluation would not see what training saw. "
                f"{NO_NORMALISING}"
            )
    return None


def _adapts(spec: GymSpec) -> bool:
    one = _record(spec, seed=1)
    other = _record(spec, seed=2)
    if _printed(one.inner) == _printed(other.inner):
        return not one.outer.begins_with(other.outer)
    # The environment does not repeat an episode, so the wrappers are given a recorded one.
    shown = _replay(spec, one.history, one.inner)
    has_own_noise = not shown.begins_with(_replay(spec, one.history, one.inner))
    return not (has_own_noise or shown.begins_with(_replay(spec, _with_other_values(one.history), one.inner)))


def _record(spec: GymSpec, seed: int) -> _Recording:
    answers: Answers = []

    def recorded(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            answer = function(*args, **kwargs)
            answers.append(deepcopy(tuple(answer)))
            return answer

        return call

    with global_generators(0), closing(EnvCopy(spec)) as copy:
        env = copy.env.unwrapped
        vars(env).update(reset=recorded(env.reset), step=recorded(env.step))
        _play_history(spec, copy, seed)
        history_length = len(answers)
        outer = _play_last(spec, copy)
    return _Recording(answers[:history_length], answers[history_length:], outer)


def _replay(spec: GymSpec, history: Answers, last: Answers) -> Episode:
    """Returns the last episode as fresh wrappers show it, when the environment only gives these answers."""
    answers = iter([*history, *last])

    def next_answer(*args: Any, **kwargs: Any) -> Any:
        return deepcopy(next(answers))

    with global_generators(0), closing(EnvCopy(spec)) as copy:
        env = copy.env.unwrapped
        env.reset(seed=0)  # a wrapper may read its attributes
        vars(env).update(reset=next_answer, step=next_answer)
        _play_history(spec, copy, seed=1)
        return _play_last(spec, copy)


def _play_history(spec: GymSpec, copy: EnvCopy, seed: int) -> None:
    """Plays as many steps for each seed, so that a wrapper's own noise has come equally far."""
    steps = 0
    while steps < SHORT_STEPS:
        steps += play(spec, copy, seed + 2 * steps, SHORT_STEPS - steps).steps or 1


def _play_last(spec: GymSpec, copy: EnvCopy) -> Episode:
    with global_generators(0):
        return play(spec, copy, 0)


def _with_other_values(history: Answers) -> Answers:
    """Returns episodes of the same lengths, in which the first observation stays and the rewards are others."""
    observation = history[0][0]
    changed: Answers = []
    for answer in history:
        match answer:
            case _, reward, terminated, truncated, info:
                changed.append((observation, 2 * reward + 1, terminated, truncated, info))
            case _, info:
                changed.append((observation, info))
    return changed


def _printed(answers: Answers) -> list[str]:
    """Returns each observation and each step's reward, in a form that can be compared whatever their types are."""
    with np.printoptions(threshold=10**6, floatmode="unique"):
        return [repr(answer[:-1]) for answer in answers]
