"""The driver runs attempts. In a process of its own, one that crashes or hangs does not take the command with it."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from queue import SimpleQueue

from echelon.core.clock import repeating
from echelon.core.errors import RunError
from echelon.orchestration.placement.host import Placement, WorkerLost
from echelon.orchestration.ray.local import local_ray
from echelon.orchestration.training.attempt import AttemptNews, AttemptSpec, Place, run_attempt
from echelon.orchestration.training.evaluations import Reply
from echelon.orchestration.training.seed_batch import SeedBatch

DRIVER = "driver"
_SUSPENDED_SECONDS = 3  # without a poll, after which the command is taken to be suspended


def as_run_error(error: Exception) -> RunError:
    if isinstance(error, RunError):
        return error
    wrapped = RunError(str(error) or repr(error))
    wrapped.__cause__ = error
    return wrapped


class Driver:
    """Makes attempts on threads, and is polled for their news. Several attempts are the seeds of a population."""

    def __init__(self, specs: Sequence[AttemptSpec]) -> None:
        self._stop = threading.Event()
        self._lock = threading.Lock()
        self._news = [AttemptNews() for _ in specs]
        self._replies: list[SimpleQueue[Reply]] = [SimpleQueue() for _ in specs]
        self._seeds = SeedBatch([spec.experiment for spec in specs])
        for index, spec in enumerate(specs):
            threading.Thread(target=self._drive, args=[index, spec], daemon=True).start()

    def poll(self, stop: bool) -> list[AttemptNews]:
        """Returns each attempt's news since the last poll. With `stop`, they save and end after their round."""
        if stop:
            self._stop.set()
        with self._lock:
            news = self._news
            self._news = [replace(each, evaluations=[], metrics=[], messages=[], question=None) for each in news]
        return news

    def reply(self, index: int, reply: Reply) -> None:
        """Lets an attempt go on that has asked a question."""
        self._replies[index].put(reply)

    def _should_stop(self) -> bool:
        return self._stop.is_set()

    def _add_news(self, index: int, new: AttemptNews) -> None:
        with self._lock:
            news = self._news[index]
            if new.status:
                news.status = new.status
                news.saved_steps = new.saved_steps
            news.evaluations += new.evaluations
            news.metrics += new.metrics
            news.messages += new.messages
            news.question = new.question or news.question
            news.ended = new.ended
            news.error = new.error

    def _drive(self, index: int, spec: AttemptSpec) -> None:
        last = AttemptNews(ended=True)
        try:
            run_attempt(spec, partial(self._add_news, index), self._should_stop, self._seeds, self._replies[index])
        except Exception as error:
            last.error = as_run_error(error)
        finally:
            self._seeds.leave(spec.experiment)
            self._add_news(index, last)


class ChildDriver(Driver):
    """A driver in a child of the command. Ctrl-Z does not reach it, so it rests while it is not being polled."""

    def __init__(self, specs: Sequence[AttemptSpec]) -> None:
        self._polled = time.monotonic()
        super().__init__(specs)

    def poll(self, stop: bool) -> list[AttemptNews]:
        self._polled = time.monotonic()
        return super().poll(stop)

    def _should_stop(self) -> bool:
        while time.monotonic() - self._polled > _SUSPENDED_SECONDS:
            time.sleep(0.1)
        return super()._should_stop()


class LocalRayDriver(ChildDriver):
    """A driver that starts a local Ray for its attempt.

    When a raylet is lost, Ray ends or stalls the process that started it. So that process is not the user's.
    """

    def __init__(self, specs: Sequence[AttemptSpec]) -> None:
        (spec,) = specs
        self._loss: WorkerLost | None = None
        super().__init__([replace(spec, place=partial(self._on_own_ray, spec.folder.path.name, spec.place))])

    def poll(self, stop: bool) -> list[AttemptNews]:
        if self._loss:
            raise self._loss
        return super().poll(stop)

    @contextmanager
    def _on_own_ray(self, title: str, place: Place) -> Iterator[Placement]:
        with local_ray(title, self._say), repeating(self._check_ray, 1), place() as placement:
            yield placement

    def _say(self, message: str) -> None:
        self._add_news(0, AttemptNews(messages=[message]))

    def _check_ray(self) -> None:
        from echelon.orchestration.ray.actors import check_ray

        try:
            check_ray()
        except WorkerLost as error:
            self._loss = error
