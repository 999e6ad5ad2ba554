"""Whether copies of an environment are independent of each other, and episodes of those before them."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from echelon.core.errors import InputError, described
from echelon.envs.gym.env_copy import EnvCopy
from echelon.envs.gym.isolation import open_copy
from echelon.envs.gym.spec import GymSpec, layers
from echelon.envs.gym.trial.episodes import SHORT_STEPS, Episode, global_generators, play, play_fresh, random_actions
from echelon.envs.gym.trial.interface import NO_NORMALISING

_COMPARED_STEPS = 1000
_REPEATED_STEPS = 4 * SHORT_STEPS  # in all, so a short episode is repeated more often
_MOST_REPEATS = 16  # an episode that one toss of a coin decides can repeat by chance


@dataclass(frozen=True)
class CopiesReport:
    """How an environment's copies must be run."""

    spec: GymSpec
    first: Episode  # of a copy that was alone
    repeatable: bool = False  # an episode follows from its seed and actions alone
    remembers: bool = False  # an episode depends on those that the copy played before
    fault: str | None = None


def try_copies(name: str, spec: GymSpec) -> CopiesReport:
    """Finds out how copies must be run. Those that cannot be shown to leave each other alone get a process each."""
    first = None
    try:
        first = play_fresh(spec, 0, _COMPARED_STEPS)
        if found := _side_by_side(name, spec, first):
            return found
    except (InputError, FloatingPointError):
        raise
    except Exception:  # as when a simulator refuses a second instance. Any other error comes again below
        pass
    isolated = replace(spec, isolated=True)
    first = play_fresh(isolated, 0, _COMPARED_STEPS) if first is None else first
    try:
        return _in_processes(name, isolated)
    except Exception as error:
        return CopiesReport(spec, first, fault=_needs_copies(name, f"a copy fails ({described(error)})"))


def _in_processes(name: str, spec: GymSpec) -> CopiesReport:
    """Tries copies that each have a process of their own."""
    first = play_fresh(spec, 0, _COMPARED_STEPS)
    if found := _side_by_side(name, spec, first):
        return found
    if first.begins_with(play_fresh(spec, 0, _COMPARED_STEPS)):
        return CopiesReport(spec, first, fault=_needs_copies(name, "its copies disturb each other"))
    return CopiesReport(spec, first)  # no episode ever repeats, so there is nothing to compare


def _needs_copies(name: str, trouble: str) -> str:
    return (
        f"Echelon needs several copies of {name} at once, to evaluate while it trains, but {trouble} even with a "
        "process for each. Give each copy a simulator, port or file of its own"
    )


def _side_by_side(name: str, spec: GymSpec, first: Episode) -> CopiesReport | None:
    """Returns None unless a copy plays the first episode again while another copy is at work beside it.

    If it does, the report says what else an episode depends on: nothing, the global generators, or earlier episodes.
    """
    with global_generators(0), closing(open_copy(spec)) as copy, closing(_Neighbour(spec)) as neighbour:
        # Draws from a global generator change which episode is played, but not how likely each is.
        beside = play(spec, copy, 0, _COMPARED_STEPS, between=lambda: neighbour.step(global_generators))
        if not (first.begins_with(beside) and beside.begins_with(first)):
            return None
        if _repeats(first, lambda: play(spec, copy, 0, between=neighbour.step)):
            return CopiesReport(spec, first, repeatable=True)
    with global_generators(0), closing(open_copy(spec)) as copy:

        def with_the_same_draws() -> Episode:
            with global_generators():
                return play(spec, copy, 0)

        with_the_same_draws()
        if _repeats(first, with_the_same_draws):
            return CopiesReport(spec, first)
    ignores_seed = first.begins_with(play_fresh(spec, 1, actions=random_actions(spec, 0)))
    fault = None if spec.isolated else _adaptive_wrapper(name, spec)
    return CopiesReport(replace(spec, ignores_seed=ignores_seed), first, remembers=True, fault=fault)


def _repeats(first: Episode, again: Callable[[], Episode]) -> bool:
    """Returns whether `again` plays the first episode every time."""
    length = min(first.steps + 1, SHORT_STEPS)
    times = min(_MOST_REPEATS, _REPEATED_STEPS // length)
    return all(first.begins_with(again()) for _ in range(times))


class _Neighbour:
    """Another copy, which is made at its first step and plays other episodes."""

    def __init__(self, spec: GymSpec) -> None:
        self._spec = spec
        self._opened = ExitStack()
        self._copy: EnvCopy | None = None
        self._actions = random_actions(spec, 1)
        self._episodes = 0
        self._playing = False

    def step(self, within: Callable[[], AbstractContextManager[None]] = nullcontext) -> None:
        with within():
            self._copy = self._copy or self._opened.enter_context(closing(open_copy(self._spec)))
            if not self._playing:
                self._episodes += 1
                self._copy.reset(self._episodes)
            outcome = self._copy.step(next(self._actions))
            self._playing = not (outcome.terminated or outcome.truncated or outcome.diverged)

    def close(self) -> None:
        self._opened.close()


def _adaptive_wrapper(name: str, spec: GymSpec) -> str | None:
    """Returns a fault if wrappers show one and the same episode differently after different earlier ones."""
    inner, outer, wrappers = _after_other_episode(spec, seed=1)
    other_inner, other_outer, _ = _after_other_episode(spec, seed=2)
    if inner != other_inner or outer.begins_with(other_outer):
        return None
    return (
        f"a wrapper of {name} ({', '.join(wrappers)}) changes observations or rewards by what it saw in earlier "
        f"episodes, as running statistics do, so an evaluation would not see what training saw. {NO_NORMALISING}"
    )


def _after_other_episode(spec: GymSpec, seed: int) -> tuple[list[str], Episode, list[str]]:
    """Returns an episode as the environment itself gave it and as its wrappers did, and the wrappers' names."""
    with global_generators(0), closing(EnvCopy(spec)) as copy:
        steps = 0
        while steps < SHORT_STEPS:  # as many for each seed, so that a wrapper's own noise has come equally far
            steps += play(spec, copy, seed + 2 * steps, SHORT_STEPS - steps).steps or 1
        env = copy.env.unwrapped
        inner: list[str] = []
        step = env.step

        def recorded(action: Any) -> Any:
            answer = step(action)
            with np.printoptions(threshold=10**6, floatmode="unique"):
                inner.append(repr(answer[:2]))
            return answer

        vars(env)["step"] = recorded
        with global_generators(0):
            outer = play(spec, copy, 0)
        plain = OrderEnforcing | PassiveEnvChecker | TimeLimit
        wrappers = [type(layer).__name__ for layer in layers(copy.env) if not isinstance(layer, plain)]
        return inner, outer, wrappers[:-1]  # the last layer is the environment itself
