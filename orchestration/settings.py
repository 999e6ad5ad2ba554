"""Settings that every method has. A method's own settings are a subclass."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from ..actors.settings import LaneSettings
from ..policies.inputs import Style
from ..runs.schema import Count, Positive, Whole

# These leave a run's weights and records as they are, so they may differ when it is resumed.
ADJUSTABLE = ("steps", "checkpoint_seconds", "timeout_seconds")


class Settings(LaneSettings):
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}  # a method's own changes to a preset
    discrete: ClassVar[bool] = False  # the method is for the rooms

    preset: Literal["fast", "paper"] = "fast"
    """The defaults of all other settings."""
    steps: Count = 1_500_000
    """Environment steps for each behaviour. The run stops at the first whole round that reaches them."""
    inputs: Style = "scaled"
    """`scaled` gives networks offsets and directions of unit size. In a maze, `timed` adds the time for
    agents that pursue the task. `raw` gives the observation and the goal."""
    replay_steps: Count = 1_000_000
    """Steps that each table keeps."""
    eval_every: Count = 100_000
    """Steps between evaluations. There is one more at the end."""
    eval_episodes: Count = 50
    """Episodes in an evaluation."""
    checkpoint_seconds: Positive = 30
    """Seconds between checkpoints."""
    keep_episodes: bool = False
    """Keep every episode in the run folder, and not only those needed to resume."""
    timeout_seconds: Positive = 600
    """The longest wait for a worker's answer."""
    threads: Count = 1
    """Threads of each learner."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where learners run. `auto` picks the CPU, which suits networks of this size."""
    population_size: Count = 1
    """Seeds whose updates are one batched product, which changes rounding. A suite's `population` sets it."""
    population_slot: Whole = 0
    """This seed's place among them."""
