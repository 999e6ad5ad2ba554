"""A user's callback, which sees each evaluation in the process that called `train`."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import SupportsFloat

from echelon.actors.policy import Policy
from echelon.core.errors import InputError
from echelon.orchestration.config.experiment import Experiment
from echelon.orchestration.run import make_policy
from echelon.orchestration.training.evaluations import Question, Reply
from echelon.runs.folder import RunFolder


class LiveEvaluation:
    """An evaluation that has just finished, as the `callback` of `train` or `resume` gets it.

    Training waits until the callback returns.

    Attributes:
        agent: The agent that was evaluated. A method with several agents has an evaluation of each.
        steps: The environment steps that its weights had learned from.
        seconds: The run's wall-clock time so far.
        outcomes: Means over the episodes, by name: `return`, `success` if the task defines it, and others.
    """

    def __init__(self, question: Question, experiment: Experiment, reply: Reply) -> None:
        self.agent = question.evaluation.agent
        self.steps = question.evaluation.steps
        self.seconds = question.evaluation.seconds
        self.outcomes = dict(question.evaluation.outcomes)
        self._weights = question.weights
        self._experiment = experiment
        self._reply = reply

    def __repr__(self) -> str:
        return f"LiveEvaluation(agent={self.agent!r}, steps={self.steps}, outcomes={self.outcomes})"

    def policy(self) -> Policy:
        """Returns the agent's policy, with the weights that were evaluated."""
        return make_policy(self._experiment, self.agent, self._weights)

    def log(self, metrics: Mapping[str, SupportsFloat]) -> None:
        """Adds numbers to the run's metrics, as `callback/AGENT/NAME` at this evaluation's steps."""
        try:
            self._reply.metrics |= {str(name): float(value) for name, value in metrics.items()}
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f'log takes numbers by name, such as {{"gap": 0.5}}, not {metrics!r}') from error

    def stop(self) -> None:
        """Has the run saved and stopped when the callback returns. `train` then returns it, in the state `stopped`."""
        self._reply.stop = True


Callback = Callable[[LiveEvaluation], object]


class CallbackRunner:
    """Answers a driver's questions with a callback. An exception in that stops the run, and is kept as `error`."""

    def __init__(self, callback: Callback, experiment: Experiment, folder: RunFolder) -> None:
        self._callback = callback
        self._planned = experiment
        self._folder = folder
        self._replies: dict[tuple[str, int], Reply] = {}  # by agent and steps
        self.error: Exception | SystemExit | None = None

    def answer(self, question: Question) -> Reply:
        """An evaluation that is done again after a lost worker gets the same reply, without another call."""
        key = question.evaluation.agent, question.evaluation.steps
        if key not in self._replies:
            self._replies[key] = self._call(question)
        return self._replies[key]

    @cached_property
    def _experiment(self) -> Experiment:
        return self._planned.as_stored(self._folder.stored())

    def _call(self, question: Question) -> Reply:
        reply = Reply()
        try:
            self._callback(LiveEvaluation(question, self._experiment, reply))
        except (Exception, SystemExit) as error:
            self.error = self.error or error
            reply.stop = True
        return reply
