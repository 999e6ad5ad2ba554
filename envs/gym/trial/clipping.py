"""Whether an environment declares wide bounds for its actions, and then clips nearly every action itself."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.gym.spec import GymSpec
from echelon.envs.gym.trial.episodes import Episode, play_fresh
from echelon.envs.spaces import ContinuousActions

_WIDE = 20  # a bound that lies this far from the action nearest to 0 is tried
_STEPS = 10


def clipping_faults(name: str, spec: GymSpec) -> Iterator[str]:
    """Yields a fault if an entry of the action, or all wide ones together, do no more in full than at a tenth."""
    actions = spec.actions
    if not isinstance(actions, ContinuousActions):
        return
    low, high = (np.array(bound) for bound in actions.bounds)
    rest = np.clip(0, low, high)
    wide = np.flatnonzero((rest - low >= _WIDE) | (high - rest >= _WIDE)).tolist()
    if not wide:
        return
    full, tenth, opposite = (actions.from_environment(each) for each in _tried_actions(low, high, rest))

    @cache
    def episode(changed: tuple[int, ...] = (), to_opposite: bool = False) -> Episode:
        """Plays with every wide entry at a tenth, apart from those that are `changed`."""
        played = full.copy()
        played[:, wide] = tenth[:, wide]
        played[:, changed] = (opposite if to_opposite else full)[:, changed]
        return play_fresh(spec, 0, _STEPS, iter(played))

    for entries in [*((entry,) for entry in wide), tuple(wide)]:
        if _is_clipped(episode(entries), episode(), partial(episode, entries, to_opposite=True)):
            where = f" in entry {entries[0]}" if len(entries) == 1 < low.size else ""
            yield (
                f"{name} declares actions from {low[list(entries)].min():g} to {high[list(entries)].max():g}{where}, "
                "but does the same with a tenth of an action, so it clips them itself; give it finite bounds, those "
                "of the actions that it really takes"
            )
            return


def _tried_actions(low: Array, high: Array, rest: Array) -> tuple[Array, Array, Array]:
    """Returns actions [steps, size] near a bound, a tenth of the way there from `rest`, and at the other bound."""
    rng = np.random.default_rng(0)
    shape = (_STEPS, low.size)
    low_is_wide = rest - low >= _WIDE
    high_is_wide = high - rest >= _WIDE
    upward = np.where(low_is_wide == high_is_wide, rng.random(shape) < 0.5, high_is_wide)
    way = (np.where(upward, high, low) - rest) * rng.uniform(0.9, 1, shape)
    return rest + way, rest + way / 10, np.where(upward, low, high)


def _is_clipped(full: Episode, tenth: Episode, opposite: Callable[[], Episode]) -> bool:
    """Judges by the observations, or by the rewards if no observation depends on these entries."""
    for effect in ("observations", "rewards"):
        if not np.array_equal(getattr(full, effect), getattr(tenth, effect)):
            return False
        if not np.array_equal(getattr(full, effect), getattr(opposite(), effect)):
            return True
    return False
