"""Settings of collection. The defaults are the `fast` preset's for the ant."""

from echelon.core.settings import Count, Section, Whole


class LaneSettings(Section):
    """The run's seed, and how much is played in a round."""

    seed: Whole = 0
    """The source of all the run's randomness."""
    lanes: Count = 2
    """Lanes that each behaviour plays in a round. Up to this many collectors can share the work."""
    lane_envs: Count = 5
    """Environments that a lane steps as one batch."""
    lane_steps: Count = 2500
    """A lane plays whole episodes in all its environments until it has this many steps."""

    @property
    def offline_round_steps(self) -> int:
        """Returns the steps that a round counts in a run that plays none."""
        return self.lanes * self.lane_steps
