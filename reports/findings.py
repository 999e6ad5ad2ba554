"""Everything that a report says, before any of it is drawn or written."""

from __future__ import annotations

from dataclasses import dataclass

from echelon.envs.mazes.maze import MAZES
from echelon.reports.hypotheses import HYPOTHESES, Verdict, weigh
from echelon.reports.language import ROOMS, Table, language_tables
from echelon.reports.records import Run
from echelon.reports.scores import Ranking, Score, rankings, score
from echelon.reports.series import METHODS, Series, find_series, without_repeats


@dataclass(frozen=True)
class Findings:
    runs: list[Run]
    series: list[Series]
    repeats: int  # series that are left out
    scores: list[Score]
    rankings: list[Ranking]
    verdicts: list[Verdict]  # none unless the runs are part of the study
    language: list[Table]

    @staticmethod
    def of(runs: list[Run]) -> Findings:
        series = find_series(runs)
        verdicts = [weigh(hypothesis, series) for hypothesis in HYPOTHESES]
        in_study = len(runs) > 1 and any(each.method in METHODS and each.arena.task in MAZES for each in series)
        shown = without_repeats(series)
        return Findings(
            runs,
            shown,
            len(series) - len(shown),
            list(map(score, shown)),
            rankings([each for each in shown if each.arena.task not in ROOMS]),
            verdicts if in_study or any(each.comparisons for each in verdicts) else [],
            language_tables(series),
        )

    @property
    def unmapped(self) -> list[Series]:
        """Those that trained on a task that has maps, and kept no visit counts."""
        mapped = {each.arena for each in self.series if each.grids}
        return [each for each in self.series if each.arena in mapped and each.curves and not each.grids]

    def absent_seeds(self, series: Series) -> list[int]:
        """Those that another configuration has on the same task."""
        seeds = {run.seed for each in self.series if each.arena == series.arena for run in each.runs}
        return sorted(seed for seed in seeds - {run.seed for run in series.runs} if seed is not None)
