"""Workers whose answers also carry what a user's code has logged with `log_metric`.

A metric travels with the work that it describes, so work that is lost and done again is still logged once.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from echelon.actors.collector import Collector, Receipt, mean_outcomes
from echelon.core.arrays import Array
from echelon.core.own_metrics import OWN, recording
from echelon.learners.learner import Learner, LearnerReport


class RecordingCollector(Collector):
    """A collector whose outcomes include the values that were logged as it played."""

    def collect(self, *args: Any, **kwargs: Any) -> Receipt:
        with recording() as logged:
            receipt = super().collect(*args, **kwargs)
        return replace(receipt, outcomes=_with_logged(receipt.outcomes, logged))

    def stage(self, *args: Any, **kwargs: Any) -> Receipt:
        with recording() as logged:
            receipt = super().stage(*args, **kwargs)
        return replace(receipt, outcomes=_with_logged(receipt.outcomes, logged))

    def evaluate(self, *args: Any, **kwargs: Any) -> Mapping[str, Array]:
        with recording() as logged:
            outcomes = super().evaluate(*args, **kwargs)
        return _with_logged(outcomes, logged)


class RecordingLearner(Learner):
    """A learner whose metrics include the means of what was logged as it learned, under its own `name`."""

    def __init__(self, name: str, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._learner_name = name

    def learn(self, *args: Any, **kwargs: Any) -> LearnerReport:
        with recording() as logged:
            report = super().learn(*args, **kwargs)
        means = {f"{self._learner_name}/{name}": fmean(values) for name, values in logged.items()}
        return replace(report, metrics=report.metrics | means)


def lane_means(lanes: Sequence[Mapping[str, Array]]) -> dict[str, float]:
    """Returns the mean of each outcome over all episodes, and of each logged metric over the calls that logged it."""
    outcomes = [{name: values for name, values in lane.items() if not name.startswith(OWN)} for lane in lanes]
    means = mean_outcomes(outcomes)
    for name in sorted({name for lane in lanes for name in lane if name.startswith(OWN)}):
        means[name] = float(np.concatenate([lane[name] for lane in lanes if name in lane]).mean())
    return means


def _with_logged(outcomes: Mapping[str, Array], logged: Mapping[str, list[float]]) -> dict[str, Array]:
    return {**outcomes, **{name: np.array(values) for name, values in logged.items()}}
