"""Settings of collection. The defaults are the `fast` preset's for the ant."""

from __future__ import annotations

from ..runs.schema import Count, PositiveShare, Section, Whole


class LaneSettings(Section):
    seed: Whole = 0
    """The source of all the run's randomness."""
    lanes: Count = 2
    """Lanes that each behaviour plays in a round. Up to this many collectors can share the work."""
    lane_envs: Count = 5
    """Environments that a lane steps as one batch."""
    lane_steps: Count = 2500
    """A lane plays whole episodes in all its environments until it has this many steps."""
    warmup_steps: Whole = 10_000
    """Rounds that begin before this many steps explore with σ = 1."""
    action_range: PositiveShare = 0.6
    """The share of the task's action range that policies use. At full torque the ant often flips."""
