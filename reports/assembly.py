"""From a folder of runs to a page and its files."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib import colormaps
from matplotlib.colors import to_hex
from pydantic import TypeAdapter, ValidationError

from echelon.core.errors import InputError, several
from echelon.core.settings import Count
from echelon.core.storage import Location, Where, absolute, locate
from echelon.reports import layout, wording
from echelon.reports.contrasts import LEAST_SPREAD, MARGIN
from echelon.reports.exports import data_files
from echelon.reports.figures import styled
from echelon.reports.findings import Findings
from echelon.reports.output import SIGNATURE, Destination
from echelon.reports.panels import HEAT
from echelon.reports.records import printable, read_runs
from echelon.reports.series import grouped
from echelon.reports.statistics import FEWEST_SEEDS, RESAMPLES
from echelon.runs.progress import clock


def assemble(directory: Where, out: Where | None, steps: int | str | None) -> Location:
    top, limit = locate(directory), _limit(steps)
    destination = Destination.of(top, out)
    destination.check()
    findings = Findings.of(read_runs(top, limit))
    plates, maps = list(layout.curve_plates(findings.series)), layout.map_sheet(findings.series)
    means = layout.ranking_sheet(findings.rankings) if findings.rankings else None
    files = data_files(findings)
    numbers = grouped(files, lambda name: name.partition(".")[0])
    with styled():
        for sheet in filter(None, [*(sheet for plate in plates for sheet in plate.sheets), maps, means]):
            files |= sheet.files()
        page = (
            _templates()
            .get_template("page.html")
            .render(
                title=printable(absolute(top).name),
                findings=findings,
                states=Counter(run.state for run in findings.runs),
                scores=grouped(findings.scores, lambda score: score.series.arena),
                plates=plates,
                maps=maps,
                means=means,
                numbers=numbers,
                folder=printable(destination.folder.name),
                limit=limit,
            )
        )
    destination.write(page, files)
    return destination.page


def _limit(steps: int | str | None) -> int | None:
    try:
        return None if steps is None else TypeAdapter(Count).validate_python(steps)
    except ValidationError:
        raise InputError(f"steps must be a whole number above 0, such as 200k or 1.5M, not {steps!r}") from None


def _templates() -> Environment:
    loader = FileSystemLoader(Path(__file__).with_name("templates"))
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters |= {"steps": wording.steps, "number": wording.number, "span": wording.span}
    templates.filters |= {"several": several, "clock": clock}
    templates.globals |= {"SIGNATURE": SIGNATURE, "HEAT": [to_hex(colormaps[HEAT](step / 10)) for step in range(11)]}
    templates.globals |= {
        "MARGIN": MARGIN,
        "LEAST_SPREAD": LEAST_SPREAD,
        "FEWEST_SEEDS": FEWEST_SEEDS,
        "RESAMPLES": RESAMPLES,
    }
    return templates
