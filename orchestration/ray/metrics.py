"""A run's newest figures as Ray metrics, which Prometheus sees with the prefix `ray_`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from ray.util.metrics import Gauge

from echelon.core.clock import repeating
from echelon.runs.attempt import Attempt

_REPEAT_SECONDS = 0.5

SERIES = {  # a description, and the labels besides suite and run
    "steps": ("Environment steps so far", ()),
    "steps_per_second": ("Environment steps a second in the last round", ()),
    "updates_per_second": ("Updates a second in the last round, of all networks", ()),
    "replay_steps": ("Steps that a table holds", ("table",)),
    "mix": ("A table's share of all the rows that a network has sampled", ("network", "table")),
    "weight_lag_updates": ("Updates that a network made while the last round was played without them", ("network",)),
    "learner_wait_seconds": ("Time that a learner waited for replay in the last round", ("learner",)),
    "success": ("Success in an agent's latest evaluation", ("agent",)),
    "return": ("Mean return in an agent's latest evaluation", ("agent",)),
}


@cache
def _gauge(name: str) -> Gauge:
    description, labels = SERIES[name]
    return Gauge(f"echelon_{name}", description, ("suite", "run", *labels))


@contextmanager
def monitored(suite: str, attempt: Attempt) -> Iterator[Callable[[], None]]:
    """Gives the function to call after each round. Ray drops a value that is not set again, so a thread does that."""
    monitor = _Monitor(suite, attempt)
    with repeating(monitor.publish, _REPEAT_SECONDS):
        yield monitor.update


class _Monitor:
    """The newest value of each series, which the run loop updates and another thread publishes."""

    def __init__(self, suite: str, attempt: Attempt) -> None:
        self._attempt = attempt
        self._tags = {"suite": suite, "run": attempt.folder.path.name}
        self._updates = dict(attempt.progress.updates)
        self._values: dict[tuple[str, ...], float] = {}  # by the series' name and labels

    def publish(self) -> None:
        for (name, *labels), value in self._values.copy().items():
            _, label_names = SERIES[name]
            _gauge(name).set(value, self._tags | dict(zip(label_names, labels, strict=True)))

    def update(self) -> None:
        progress = self._attempt.running_status().progress
        latest = self._attempt.latest
        self._set("steps", progress.main_steps)
        self._set("steps_per_second", latest.get("speed/steps"))
        self._set("updates_per_second", latest.get("speed/updates"))
        for table in progress.steps:
            self._set("replay_steps", latest.get(f"collect/{table}/replay_steps"), table)
        for network, rows in progress.rows_sampled.items():
            self._set("weight_lag_updates", progress.updates[network] - self._updates.get(network, 0), network)
            for table, count in rows.items():
                self._set("mix", count / (sum(rows.values()) or 1), network, table)
        for name, seconds in latest.items():
            if name.startswith("wait/"):
                self._set("learner_wait_seconds", seconds, name.removeprefix("wait/"))
        for agent in progress.agents:
            summary = progress.summary(agent)
            for name in ("success", "return"):
                self._set(name, summary[name], agent)
        self._updates = dict(progress.updates)

    def _set(self, name: str, value: float | None, *labels: str) -> None:
        if value is not None:
            self._values[name, *labels] = value
