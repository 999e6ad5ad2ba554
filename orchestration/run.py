"""A run, finished or not, for reading and evaluating."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from threadpoolctl import threadpool_limits

from echelon.actors.behaviours import Behaviour, Mode, Start
from echelon.actors.collector import evaluation_lanes, mean_outcomes
from echelon.actors.policy import Policy
from echelon.actors.visits import cell_size
from echelon.core.entry_points import entry_point
from echelon.core.errors import InputError, match, unknown
from echelon.core.hardware import cores
from echelon.core.randomness import keyed
from echelon.core.remote import overdue
from echelon.core.signals import deadline
from echelon.core.storage import Location, Where, locate
from echelon.methods.language.behaviours import Guided
from echelon.methods.user_code import ContainedBehaviour, SeededBehaviour
from echelon.orchestration.config.experiment import Experiment
from echelon.orchestration.config.limits import MOST
from echelon.orchestration.config.planning import reopen
from echelon.orchestration.placement.host import naming
from echelon.orchestration.placement.threads import ThreadPlacement
from echelon.orchestration.training.evaluations import PendingEvaluation
from echelon.orchestration.training.workers import closing_environments, make_collector
from echelon.policies.mlp import Weights
from echelon.runs import checkpoints
from echelon.runs.checkpoints import Checkpoint, File
from echelon.runs.folder import RunFolder, find_runs
from echelon.runs.metrics import read_metrics
from echelon.runs.status import read_status

if TYPE_CHECKING:
    from echelon.methods.language.guide import Guide


class Run:
    """Everything but `status` is read from the newest whole checkpoint, at the moment it is asked for."""

    def __init__(self, folder: RunFolder, experiment: Experiment | None = None, allow_import: bool = False) -> None:
        self._folder, self._known, self._allow_import = folder, experiment, allow_import

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @property
    def path(self) -> Location:
        return self._folder.path

    @cached_property
    def config(self) -> dict[str, Any]:
        """The method, the task and every setting that the run was created with."""
        return self._folder.stored()

    @property
    def status(self) -> dict[str, Any]:
        """As in `echelon status --json`."""
        return read_status(self._folder)

    @property
    def metrics(self) -> pa.Table:
        """Columns: steps, seconds, name, value."""
        checkpoint = checkpoints.latest(self._folder, Checkpoint.files_to_read)
        return read_metrics(self.path / file.path for file in (checkpoint.metrics if checkpoint else []))

    @property
    def visits(self) -> dict[str, pa.Table]:
        """For each table, the steps spent in each cell. Columns: x and y of the cell's centre, and steps."""
        size = cell_size(self.config["reach"] or 0)
        tables = self._checkpoint(Checkpoint.files_to_read).load(self._folder, "tables")
        grids = {table: arrays["visits"].T for table, arrays in tables.items()}
        return {
            t: pa.table({"x": (x + 0.5) * size, "y": (y + 0.5) * size, "steps": n}) for t, (x, y, n) in grids.items()
        }

    @property
    def policies(self) -> dict[str, Policy]:
        """By agent."""
        experiment, weights = self._experiment, self._weights()
        agents = experiment.method.agents
        return {name: Policy(experiment.task_of(name), self._behaviour(name), weights) for name in agents}

    @entry_point
    def policy(self, agent: str | None = None) -> Policy:
        """One agent's policy; by default the one that the method is about."""
        return self.policies[self._agent(agent)]

    @entry_point
    def evaluate(
        self,
        agent: str | None = None,
        episodes: int | None = None,
        seed: int = 0,
        video: Where | None = None,
        timeout_seconds: float | None = None,
    ) -> dict[str, Any]:
        """Mean outcomes of episodes without exploration noise, on seeds that training has not used."""
        name, experiment, checkpoint = self._agent(agent), self._experiment, self._checkpoint()
        weights = checkpoint.load(self._folder, "weights")
        episodes = experiment.settings.eval_episodes if episodes is None else episodes
        if not 1 <= episodes <= MOST["eval_episodes"]:
            raise InputError(f"episodes must be at least 1 and at most {MOST['eval_episodes']:,}, not {episodes:,}")
        if video is not None:
            self.video(video, agent, seed, timeout_seconds)
        lanes, make = evaluation_lanes(experiment.task, episodes), partial(make_collector, experiment, [])
        with closing(ThreadPlacement(self._timeout(timeout_seconds))) as threads:
            workers = [threads.host(f"evaluator-{i}", make) for i in range(min(cores(), len(lanes)))]
            with closing_environments(workers):
                outcomes = PendingEvaluation.start(name, weights, ("afterwards", seed), lanes, workers).outcomes()
        trained = checkpoint.progress.summary(name)["steps"]
        return {"agent": name, "trained_steps": trained, "episodes": episodes, "success": None, **outcomes}

    @entry_point
    def video(
        self, file: Where, agent: str | None = None, seed: int = 0, timeout_seconds: float | None = None
    ) -> dict[str, float]:
        """Film the episode of `evaluate(agent, 1, seed)` as .mp4, .gif or .webp, and give its outcomes."""
        from echelon.orchestration.filming import film
        from echelon.reports.video import destination, save

        path, name, experiment = destination(file), self._agent(agent), self._experiment
        rng = keyed(experiment.settings.seed, "evaluate", "afterwards", seed, 0)
        start = Start(self._weights(), Mode.EVALUATE, rng, range(1))
        behaviour, title = self._behaviour(name), f"{name} on {experiment.task.name}"
        timeout = self._timeout(timeout_seconds)
        with threadpool_limits(1, "blas"), deadline(timeout, overdue(title, timeout)), naming(title, InputError):
            filmed, outcomes = film(experiment.task_of(name), behaviour, start, title)
        save(filmed, path)
        return mean_outcomes([outcomes])

    @entry_point
    def guide(self, agent: str | None = None, seed: int = 0, corrections: Where | None = None) -> Guide:
        """The rooms agent, ready for a person's instructions."""
        from echelon.methods.language.guide import Guide

        name, task = self._agent(agent), self._experiment.task.name
        agents = self._experiment.method.agents
        if not isinstance(guided := agents[name].behaviour, Guided):
            others = [f"--agent {other} does" for other, each in agents.items() if isinstance(each.behaviour, Guided)]
            hint = others[0] if others else "`echelon train language Rooms6` trains one that does"
            raise InputError(f"the agent {name} proposes no instructions; {hint}")
        folder = locate(corrections) if corrections else self.path / "corrections"
        return Guide(task, guided, self._weights(), seed, folder)

    @cached_property
    def _experiment(self) -> Experiment:
        return self._known or reopen(self.config, self._allow_import)

    def _behaviour(self, agent: str) -> Behaviour:
        """An agent's behaviour, to be run on the caller's thread."""
        behaviour = self._experiment.method.agents[agent].behaviour
        return ContainedBehaviour(SeededBehaviour(behaviour)) if self._experiment.recipe.sources else behaviour

    def _timeout(self, seconds: float | None) -> float:
        if seconds is not None and not 0 < seconds <= MOST["timeout_seconds"]:
            raise InputError(f"timeout_seconds must be above 0 and at most {MOST['timeout_seconds']:,}, not {seconds}")
        return seconds or self._experiment.settings.timeout_seconds

    def _agent(self, typed: str | None) -> str:
        agents = self.config["agents"]
        if not (name := next(iter(agents)) if typed is None else match(typed, agents)):
            raise InputError(unknown("agent", str(typed), agents))
        return name

    def _checkpoint(self, needs: Callable[[Checkpoint], list[File]] = Checkpoint.weights) -> Checkpoint:
        if not (checkpoint := checkpoints.latest(self._folder, needs)):
            raise InputError(f"{self.path} has no checkpoint")
        return checkpoint

    def _weights(self) -> Weights:
        return self._checkpoint().load(self._folder, "weights")


@entry_point
def load(path: Where, allow_import: bool = False) -> Run:
    """Open a run. Its policies need `allow_import` if they are a user's own code, or act in a user's module."""
    return Run(find_run(path), allow_import=allow_import)


def find_run(path: Where) -> RunFolder:
    folder = RunFolder(locate(path))
    below = find_runs(folder.path)
    if below != [folder]:
        hint = f'; did you mean "{below[0].path}"?' if below else ""
        raise InputError(f"{path} is not a run{hint}")
    return folder
