"""Everything that a report says, before any of it is drawn or written."""

from dataclasses import dataclass

from echelon.envs.mazes.maze import MAZES
from echelon.reports import language
from echelon.reports.grouping import find_series, without_repeats
from echelon.reports.hypotheses import HYPOTHESES, Verdict, weigh
from echelon.reports.naming import Naming
from echelon.reports.records import RunRecord
from echelon.reports.scores import Ranking, Score, rankings, score
from echelon.reports.series import PAPER_METHODS, Series
from echelon.reports.study import Study, Table

STUDIES = (language.STUDY,)
_NAMINGS = {
    "td3": Naming(always_shown=["c_rew"]),
    "shadow": Naming(always_shown=["c_rew"]),
    "explore-exploit": Naming(always_shown=["c_switch"]),
    "switching-ensemble": Naming(always_shown=["c_switch"]),
    **{method: naming for study in STUDIES for method, naming in study.namings.items()},
}


@dataclass(frozen=True)
class Findings:
    """The series, scores, verdicts and tables of some runs. The page, its figures and its files are made of this."""

    runs: list[RunRecord]
    series: list[Series]
    repeats: int  # how many series are left out, since they repeat another
    scores: list[Score]
    rankings: list[Ranking]
    verdicts: list[Verdict]  # none unless the runs are part of the hierarchy study
    tables: dict[Study, list[Table]]  # of the studies that have runs here

    @staticmethod
    def of(runs: list[RunRecord]) -> Findings:
        series = find_series(runs, _NAMINGS)
        shown = without_repeats(series)
        tabulated_tasks = {task for study in STUDIES for task in study.tasks}
        tables = {study: study.tables(series) for study in STUDIES}
        return Findings(
            runs=runs,
            series=shown,
            repeats=len(series) - len(shown),
            scores=[score(each) for each in shown],
            rankings=rankings([each for each in shown if each.task.name not in tabulated_tasks]),
            verdicts=_verdicts(runs, series),
            tables={study: own for study, own in tables.items() if own},
        )

    @property
    def unmapped(self) -> list[Series]:
        """The series that trained on a task that has maps, and kept no visit counts."""
        mapped = {each.task for each in self.series if each.visits}
        return [each for each in self.series if each.task in mapped and each.curves and not each.visits]

    def absent_seeds(self, series: Series) -> list[int]:
        """Returns the seeds that a series lacks, and that another configuration has on the same task."""
        seeds = {run.seed for each in self.series if each.task == series.task for run in each.runs}
        absent = seeds - {run.seed for run in series.runs}
        return sorted(seed for seed in absent if seed is not None)


def _verdicts(runs: list[RunRecord], series: list[Series]) -> list[Verdict]:
    verdicts = [weigh(hypothesis, series) for hypothesis in HYPOTHESES]
    in_study = len(runs) > 1 and any(each.method in PAPER_METHODS and each.task.name in MAZES for each in series)
    return verdicts if in_study or any(verdict.comparisons for verdict in verdicts) else []
