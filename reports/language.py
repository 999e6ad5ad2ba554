"""Tables 1 and 2 of the paper on language guidance, from each run's last evaluation."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from echelon.core.errors import several
from echelon.reports import wording
from echelon.reports.series import Series, grouped
from echelon.runs.progress import Evaluation

ROOMS = ("Rooms4", "Rooms6")


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def markdown(self) -> str:
        lines = [[re.sub(r"([\\|<>\[\]*`&])", r"\\\1", cell) for cell in row] for row in (self.header, *self.rows)]
        head, *body = (f"| {' | '.join(line)} |" for line in lines)
        return "\n".join([f"**{self.title}.** {self.caption}", "", head, "|---" * len(self.header) + "|", *body, ""])


def language_tables(series: Sequence[Series]) -> list[Table]:
    rooms = [each for each in series if each.arena.task in ROOMS]
    tables = [
        Table(
            "table-1",
            "Table 1: completion against the number of demonstrations",
            "At the last evaluation: the mean over seeds, and their range. The overseer is simulated.",
            [
                *("task", "agent", "demonstrations", "seeds", "completed, %"),
                *("completed with the simulated overseer, %", "interventions per episode"),
            ],
            list(_by_demonstrations(rooms)),
        ),
        Table(
            "table-2",
            "Table 2: flat PPO beside the language agent",
            "At the last evaluation, with no overseer: the mean over seeds, and their range.",
            ["task", "agent", "training steps", "seeds", "completed, %", "return"],
            list(_beside_flat(rooms)),
        ),
    ]
    return [table for table in tables if table.rows]


def _demonstrations(series: Series) -> int | None:
    found = re.fullmatch(r"language-([0-9]+)", series.agent)
    return int(found[1]) if found and series.method == "language" else None


def _by_demonstrations(series: Sequence[Series]) -> Iterator[list[str]]:
    for alone in series:
        if count := _demonstrations(alone):
            overseen = f"overseen-{count}"
            yield [
                *(str(alone.arena), _name(alone, series), f"{count:,}", _seeds(alone)),
                _spread(_last(alone, alone.agent), "success"),
                _spread(_last(alone, overseen), "success"),
                _spread(_last(alone, overseen), "interventions"),
            ]


def _beside_flat(series: Sequence[Series]) -> Iterator[list[str]]:
    for arena, own in grouped(series, lambda each: each.arena).items():
        flat = [(each, _flat_name(each)) for each in own if each.method == "ppo"]
        taught = [
            (each, f"{_name(each, own)}, {several(n, 'demonstration')}") for each in own if (n := _demonstrations(each))
        ]
        for each, name in (*flat, *taught):
            last = _last(each, each.agent)
            steps = sorted(evaluation.steps for evaluation in last)
            trained = " to ".join(dict.fromkeys(map(wording.steps, steps[:1] + steps[-1:]))) or wording.NOTHING
            yield [str(arena), name, trained, _seeds(each), _spread(last, "success"), _spread(last, "return")]


def _name(series: Series, among: Sequence[Series]) -> str:
    """A row has its own count of demonstrations, so the run's list of them is given only to tell rows apart."""
    rivals = [each for each in among if (each.arena, each.agent) == (series.arena, series.agent)]
    alike = [each for each in rivals if _without(each, "demonstrations") == _without(series, "demonstrations")]
    return series.configuration if len(alike) > 1 else " ".join([series.method, *_without(series, "demonstrations")])


def _flat_name(series: Series) -> str:
    return " ".join([f"flat PPO, {series.settings.get('reward')} reward", *_without(series, "reward")])


def _without(series: Series, key: str) -> list[str]:
    return [word for word in series.variant.split() if not word.startswith(f"{key}=")]


def _last(series: Series, agent: str) -> list[Evaluation]:
    latest = ({each.agent: each for each in run.evaluations} for run in series.runs)
    return [by_agent[agent] for by_agent in latest if agent in by_agent]


def _seeds(series: Series) -> str:
    evaluated, unfinished = len(series.curves), sum(not run.complete for run in series.runs)
    return f"{evaluated} of {len(series.runs)} ({unfinished} unfinished)" if unfinished else str(evaluated)


def _spread(evaluations: Sequence[Evaluation], outcome: str) -> str:
    if not (values := [each.outcomes[outcome] for each in evaluations if outcome in each.outcomes]):
        return wording.NOTHING
    mean, low, high = (
        f"{100 * value:.1f}" if outcome == "success" else wording.number(value)
        for value in (fmean(values), min(values), max(values))
    )
    return mean if low == high else f"{mean} ({low} to {high})"
