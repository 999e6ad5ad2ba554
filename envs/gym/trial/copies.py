"""Whether copies of an environment are independent of each other, and episodes of those before them."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import dataclass, replace

from echelon.core.errors import InputError, described
from echelon.envs.gym.env_copy import EnvCopy
from echelon.envs.gym.isolation import open_copy
from echelon.envs.gym.spec import GymSpec
from echelon.envs.gym.trial.episodes import SHORT_STEPS, Episode, global_generators, play, play_fresh, random_actions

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
        if found := _side_by_side(spec, first):
            return found
    except InputError, FloatingPointError:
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
    if found := _side_by_side(spec, first):
        return found
    if first.begins_with(play_fresh(spec, 0, _COMPARED_STEPS)):
        return CopiesReport(spec, first, fault=_needs_copies(name, "its copies disturb each other"))
    return CopiesReport(spec, first)  # no episode ever repeats, so there is nothing to compare


def _needs_copies(name: str, trouble: str) -> str:
    return (
        f"Echelon needs several copies of {name} at once, to evaluate while it trains, but {trouble} even with a "
        "process for each. Give each copy a simulator, port or file of its own"
    )


def _side_by_side(spec: GymSpec, first: Episode) -> CopiesReport | None:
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
    return CopiesReport(replace(spec, ignores_seed=ignores_seed), first, remembers=True)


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
