"""One attempt at a run, from its last checkpoint on, wherever its workers are placed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from ..runs.attempt import Attempt
from ..runs.folder import RunFolder
from ..runs.progress import Progress
from .crew import Crew
from .experiment import Experiment
from .loop import Loop

TRIES = 3  # with no new checkpoint in between, before a run has failed


@contextmanager
def attempted(experiment: Experiment, folder: RunFolder, number: int, locked: bool, began: float) -> Iterator[Attempt]:
    """Records whatever error ends the block."""
    fresh = Progress(agents=experiment.config()["agents"], steps=dict.fromkeys(experiment.method.tables, 0))
    attempt = Attempt(folder, number, locked, fresh, experiment.settings.steps, began)
    try:
        yield attempt
    except KeyboardInterrupt:
        if attempt.status.state != "done":
            attempt.report("interrupted")
        raise
    except Exception as error:
        with suppress(OSError):  # the disk may be the cause
            attempt.report("failed", error)
        raise


def carry_out(
    experiment: Experiment,
    crew: Crew,
    attempt: Attempt,
    show: Callable[[], None],
    stop: Callable[[], bool],
    suite: str | None,
) -> None:
    """Train until the run is done or `stop` says so. On Ray, `suite` is the label of the run's metrics."""
    with ExitStack() as stack:
        watchers = [attempt.report_round, show]
        if suite is not None:
            from .monitor import monitored

            watchers.append(stack.enter_context(monitored(suite, attempt)))

        def on_round() -> None:
            for watch in watchers:
                watch()

        attempt.report("done" if Loop(experiment, crew, attempt).run(on_round, stop) else "interrupted")
        show()
