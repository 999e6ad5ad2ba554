"""A launch under way, as its supervisor sees it. Its driver is a worker that is polled, or the calling thread."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from queue import SimpleQueue
from typing import Protocol

from echelon.core.clock import awake
from echelon.core.errors import RunError
from echelon.core.remote import overdue
from echelon.orchestration.placement.host import Placement
from echelon.orchestration.training.attempt import AttemptNews, AttemptSpec, run_attempt
from echelon.orchestration.training.driver import DRIVER, Driver, as_run_error
from echelon.orchestration.training.evaluations import Reply
from echelon.orchestration.training.seed_batch import SeedBatch

_POLL_SECONDS = 0.1

Tell = Callable[[int, AttemptNews], None]  # takes an attempt's index in its launch, and its news


class ActiveLaunch(Protocol):
    def advance(self, tell: Tell, stop: Callable[[], bool]) -> None:
        """Passes on what has happened since the last call. Each attempt's last news says that it has ended."""

    def reply(self, index: int, reply: Reply) -> None:
        """Answers the question in an attempt's news."""

    def close(self) -> None:
        """Ends the driver, whatever it is doing."""


class InlineLaunch:
    """Makes one attempt on the calling thread, so that a debugger and Ctrl-C reach it."""

    def __init__(self, specs: Sequence[AttemptSpec]) -> None:
        (self._spec,) = specs
        self._replies: SimpleQueue[Reply] = SimpleQueue()

    def advance(self, tell: Tell, stop: Callable[[], bool]) -> None:
        try:
            run_attempt(self._spec, partial(tell, 0), stop, SeedBatch([self._spec.experiment]), self._replies)
        except Exception as error:
            tell(0, AttemptNews(ended=True, error=as_run_error(error)))
        else:
            tell(0, AttemptNews(ended=True))

    def reply(self, index: int, reply: Reply) -> None:
        self._replies.put(reply)

    def close(self) -> None:
        return


class PolledLaunch:
    """Hosts a driver on a placement, and polls it without ever waiting for an answer."""

    def __init__(
        self, specs: Sequence[AttemptSpec], placement: AbstractContextManager[Placement], driver: type[Driver]
    ) -> None:
        settings = specs[0].experiment.settings
        self._timeout = settings.timeout_seconds
        self._unended = set(range(len(specs)))
        self._hosting = ExitStack()
        has_learners = settings.population_size > 1
        self._driver = self._hosting.enter_context(placement).host(
            DRIVER, partial(driver, specs), gpu=has_learners and settings.device == "cuda"
        )
        self._poll(stop=False)

    def advance(self, tell: Tell, stop: Callable[[], bool]) -> None:
        waited = awake() - self._polled
        if waited < _POLL_SECONDS:
            return
        try:
            if not self._answer.done():
                if waited > self._timeout:
                    raise overdue(DRIVER, self._timeout)
                return
            news = dict(enumerate(self._answer.result()))
            self._poll(stop())
        except RunError as error:
            news = dict.fromkeys(self._unended, AttemptNews(ended=True, error=error))
        for index in sorted(self._unended):
            tell(index, news[index])
            if news[index].ended:
                self._unended.remove(index)

    def reply(self, index: int, reply: Reply) -> None:
        self._driver.call(Driver.reply, index, reply)  # if the driver is lost, the next poll says so

    def close(self) -> None:
        self._hosting.close()

    def _poll(self, stop: bool) -> None:
        self._answer = self._driver.call(Driver.poll, stop)
        self._polled = awake()
