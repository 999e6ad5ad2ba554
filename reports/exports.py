"""The report's numbers as CSV and Parquet."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from echelon.reports.findings import Findings
from echelon.reports.records import SLACK, Run
from echelon.reports.statistics import Estimate

Record = dict[str, Any]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def data_files(findings: Findings) -> dict[str, bytes]:
    tables = {
        "runs": _runs(findings),
        "evaluations": _evaluations(findings),
        "scores": _scores(findings),
        "seeds": _seeds(findings),
        "interquartile-means": _aggregates(findings),
        "hypotheses": _hypotheses(findings),
        "comparisons": _comparisons(findings),
    }
    files = {}
    for name, found in tables.items():
        if records := list(found):
            pq.write_table(pa.Table.from_pylist(records), sink := io.BytesIO(), compression="zstd")
            files[f"{name}.csv"] = to_csv([list(records[0]), *(record.values() for record in records)])
            files[f"{name}.parquet"] = sink.getvalue()
    for table in findings.language:
        files |= {
            f"{table.name}.md": table.markdown().encode(),
            f"{table.name}.csv": to_csv([table.header, *table.rows]),
        }
    return files


def to_csv(rows: Sequence[Iterable[Any]]) -> bytes:
    """Text that a spreadsheet would run as a formula gets a ' before it."""
    csv.writer(text := io.StringIO()).writerows(
        ["'" + cell if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell for cell in row]
        for row in rows
    )
    return text.getvalue().encode()


def _identities(findings: Findings) -> dict[Run, Record]:
    series = {run: each for each in findings.series for run in each.runs}
    return {
        run: {
            "run": run.name,
            "task": str(series[run].arena) if run in series else run.task,
            "method": run.method,
            "variant": series[run].variant if run in series else None,
            "seed": run.seed,
            "counted": run in series,
        }
        for run in findings.runs
    }


def _runs(findings: Findings) -> Iterator[Record]:
    for run, identity in _identities(findings).items():
        yield identity | {key: getattr(run, key) for key in ("state", "steps", "target_steps", "seconds", "note")}


def _evaluations(findings: Findings) -> Iterator[Record]:
    names = dict.fromkeys(name for run in findings.runs for each in run.evaluations for name in each.outcomes)
    columns = {name: "episode_steps" if name == "steps" else name for name in names}
    for run, identity in _identities(findings).items():
        for kind, evaluations in (("training", run.evaluations), ("best checkpoint, fresh episodes", run.best)):
            for each in evaluations:
                outcomes = {column: each.outcomes.get(name) for name, column in columns.items()}
                yield (
                    identity
                    | {"agent": each.agent, "kind": kind, "steps": each.steps, "seconds": each.seconds}
                    | outcomes
                )


def _scores(findings: Findings) -> Iterator[Record]:
    for score in findings.scores:
        series = score.series
        yield {
            "task": str(series.arena),
            **{key: getattr(series, key) for key in ("method", "variant", "agent", "metric")},
            "runs": len(series.runs),
            "seeds": len(series.curves),
            "steps": round(series.steps),
            **{key: getattr(score, key) for key in ("final", "final_error", "best", "best_error")},
            "best_reevaluated": score.fresh,
        }


def _seeds(findings: Findings) -> Iterator[Record]:
    identities = _identities(findings)
    for series in findings.series:
        for curve in series.curves:
            final = {"steps": round(series.steps), "final": curve.mean(series.steps)}
            best = {"best": curve.best, "best_reevaluated": curve.fresh_best is not None}
            yield identities[curve.run] | {"agent": series.agent, "metric": series.metric} | final | best


def _aggregates(findings: Findings) -> Iterator[Record]:
    for ranking in findings.rankings:
        fewest, most = min(ranking.budgets.values()), max(ranking.budgets.values())
        steps = round(most) if most <= fewest * (1 + SLACK) else None  # each task's own rows give its steps
        for each in ranking.aggregates:
            counts = {"runs": each.runs, "scored": len(each.scores)}
            where = {"tasks": ranking.title, "steps": steps, "method": each.label, "metric": ranking.metric}
            yield where | counts | _estimate("iqm", each.estimate)


def _hypotheses(findings: Findings) -> Iterator[Record]:
    for each in findings.verdicts:
        yield {
            "hypothesis": each.hypothesis.key,
            "name": each.hypothesis.name,
            "paper": each.hypothesis.paper,
            "verdict": each.verdict,
            "reason": each.reason,
            **_estimate("effect", each.effect),
            "comparisons": len(each.basis),
            "counted": len(each.counted),
            "fewest_seeds": min(each.seeds, default=0),
            "tasks": ", ".join(each.tasks),
        }


def _comparisons(findings: Findings) -> Iterator[Record]:
    for verdict in findings.verdicts:
        for each in verdict.comparisons:
            yield {
                "hypothesis": verdict.hypothesis.key,
                "task": str(each.one.arena),
                "one": each.one.label,
                "other": each.other.label,
                "seeds_one": len(each.one.curves),
                "seeds_other": len(each.other.curves),
                "steps": round(each.steps),
                **_estimate("effect", each.effect),
                **_estimate("curve_effect", each.curve_effect),
                **_estimate("best_effect", each.best_effect),
                **dict(zip(("verdict", "reason"), each.finding, strict=True)),
                "counted": each in verdict.counted,
            }


def _estimate(name: str, estimate: Estimate | None) -> Record:
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimate or (None, None, None), strict=True))
