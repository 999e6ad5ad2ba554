import numpy as np
from matplotlib.figure import Figure

from echelon.reports import page, report
from echelon.reports.figures import figure
from echelon.reports.figures.figure import FigureGroup, Panel, Row, Section
from echelon.reports.figures.maps import draw_visits
from tests.reports.invented import findings, invent


def test_a_map_puts_each_cell_where_it_lies_in_the_maze(tmp_path):
    invent(tmp_path, "hiro", "AntMaze", [1], visits=[[16, 8, 3], [-1, 0, 1]])
    axes = Figure().subplots()
    draw_visits(axes, findings(tmp_path).series[0])
    left, _, bottom, _ = axes.images[0].get_extent()
    heat = axes.images[0].get_array()
    assert {(x + left, y + bottom): heat[y, x] for y, x in np.argwhere(~heat.mask)} == {(16, 8): 0.75, (-1, 0): 0.25}


def test_a_section_that_is_only_listed_is_shown_linked_and_written(tmp_path, monkeypatch):
    def section(findings):
        panel = Panel("steps", lambda axes: axes.plot([run.steps for run in findings.runs]))
        return Section("lengths", "Lengths", [FigureGroup([figure.Figure("lengths", [Row("All runs", [panel])])])])

    monkeypatch.setattr(page, "SECTIONS", [section])
    invent(tmp_path, "hiro", "AntMaze", [1])
    html = report(tmp_path).read_text()
    assert '<a href="#lengths">Lengths</a>' in html and 'alt="All runs: steps"' in html
    assert (tmp_path / "report_files/lengths.pdf").is_file()
