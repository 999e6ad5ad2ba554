"""Writes settings.md from the settings classes: python docs/make_settings.py"""

from __future__ import annotations

import ast
import inspect
import json
from collections.abc import Container
from itertools import pairwise
from pathlib import Path
from typing import Any

from echelon.core.settings import Section, fields, flatten
from echelon.envs.gym.settings import GymSettings
from echelon.envs.mazes.drawn import MOST_CELLS
from echelon.envs.mazes.settings import MazeSettings
from echelon.methods.language.method import MOST_EPISODES
from echelon.methods.registry import METHODS
from echelon.orchestration.config.limits import MOST, MOST_UPDATES, MOST_WORKERS
from echelon.orchestration.config.overrides import from_pairs
from echelon.orchestration.config.planning import plan
from echelon.orchestration.config.recipes import find_recipe
from echelon.runs.identity import ADJUSTABLE

INTRODUCTION = f"""# Settings

This page is generated from the code by `python docs/make_settings.py`.

Give a setting as `--set KEY=VALUE`, in a TOML file with `--config`, or in Python as a keyword or in `settings`.
The command line wins over the file, and the file over the preset. A key that the method does not use is an error.
Numbers may be written `1500000`, `1.5M`, `1_500k` or `1.5e6`, and names in any letter case. A mistake is named
with the file that it is in.

```toml
steps = 2M
c_train = 5

[low]
hidden = [256, 256]
```

A run can be resumed with other values of {", ".join(f"`{key}`" for key in ADJUSTABLE)}, and of nothing else.
The `eval_*` settings and `keep_episodes` do not change the weights. `threads`, `device` and `population_*` change
their rounding.

The columns give `fast` on AntMaze, then what differs for a Gymnasium environment without goals, and under `paper`.
[Methods](methods.md#presets) gives what differs for the other ant tasks, and [Tasks](tasks.md) for PointMaze and for
goal environments.
"""
COLUMNS = (("AntMaze", {}), ("Pendulum-v1", {"task.position": [0]}), ("AntMaze", {"preset": "paper"}))
ROOMS = ("language", "ppo")
GROUPS = {"": "Runs and methods", "low": "Goal-reaching agents", "high": "High levels", "flat": "Flat agents"}
LIMITS = {
    "Collectors, and shards": MOST_WORKERS,
    "`demonstrations` of the expert, and `corrections`": MOST_EPISODES,
    "Cells of a drawn maze": MOST_CELLS,
    "Updates of one network in one round": MOST_UPDATES,
}
MEMORY = """A run is refused before it starts if its replay, networks, batches, rounds and processes together
would need more memory than the machine has, or if it is past one of these limits.
"""


def description(section: type[Section], key: str) -> str:
    """A subclass that only changes a default keeps its parent's words."""
    name, _, rest = key.partition(".")
    if rest:
        return description(section.model_fields[name].annotation, rest)  # type: ignore[arg-type]
    if name not in section.model_fields:
        return description(next(type(part) for part in section.parts().values() if name in fields(type(part))), name)
    for parent in [each for each in section.__mro__ if issubclass(each, Section)]:
        for field, below in pairwise(ast.parse(inspect.getsource(parent)).body[0].body):
            if isinstance(field, ast.AnnAssign) and field.target.id == name and isinstance(below, ast.Expr):
                return " ".join(below.value.value.split())
    raise LookupError(f"{key} has no docstring")


def cell(by_method: dict[str, Any]) -> str:
    """The commonest value, then any method's own."""
    values = [json.dumps(value).strip('"') for value in by_method.values()]
    values = [f"{float(value):.3g}" if "." in value else value for value in values]
    usual = max(values, key=values.count)
    return "; ".join([usual, *(f"{m}: {v}" for m, v in zip(by_method, values, strict=True) if v != usual)])


def rooms(common: Container[str]) -> list[str]:
    """A key that other methods have too is explained above."""
    rows: dict[str, tuple[str, list[dict[str, Any]]]] = {}
    for method in ROOMS:
        for column, preset in enumerate(("fast", "paper")):
            settings = plan(method, "Rooms6", from_pairs([("preset", preset)])).settings
            for key, value in flatten(settings.model_dump()):
                meaning = "As above." if key in common else description(type(settings), key)
                rows.setdefault(key, (meaning, [{}, {}]))[1][column][method] = value
    lines = ["## The rooms\n", "| key | meaning | `fast` | `paper` |", "|---|---|---|---|"]
    for key, (meaning, columns) in rows.items():
        fast, paper = map(cell, columns)
        only = f" For `{min(columns[0])}`." * (len(columns[0]) == 1)
        lines.append(f"| `{key}` | {meaning}{only} | {fast} | {paper * (paper != fast)} |")
    return [*lines, ""]


def page() -> str:
    rows: dict[str, tuple[str, list[dict[str, Any]]]] = {}
    for method in [name for name in METHODS if name not in ROOMS]:
        section = find_recipe(method).settings
        for column, (task, given) in enumerate(COLUMNS):
            for key, value in flatten(plan(method, task, from_pairs(list(given.items()))).settings.model_dump()):
                rows.setdefault(key, (description(section, key), [{}, {}, {}]))[1][column][method] = value
    lines = [INTRODUCTION]
    for group, title in GROUPS.items():
        lines += [f"## {title}\n", "| key | meaning | ant | Gymnasium | `paper` |", "|---|---|---|---|---|"]
        own = {k: row for k, row in rows.items() if k.rpartition(".")[0].replace("mix", "") == group}
        users = max(len(columns[0]) for _, columns in own.values())
        for key, (meaning, columns) in own.items():
            first, *others = map(cell, columns)
            only = f" For {', '.join(f'`{m}`' for m in columns[0])}." if len(columns[0]) < users else ""
            lines.append(f"| `{key}` | {meaning}{only} | {' | '.join([first, *(c * (c != first) for c in others)])} |")
        lines.append("")
    lines += rooms(rows)
    for title, section_of_task in (("Mazes", MazeSettings), ("Gymnasium environments", GymSettings)):
        lines += [f"## {title}\n", "| key | meaning |", "|---|---|"]
        lines += [*(f"| `task.{key}` | {description(section_of_task, key)} |" for key in fields(section_of_task)), ""]
    limits = {f"`{key}`": most for key, most in MOST.items()} | LIMITS
    lines += ["## Limits\n", MEMORY, "| what | at most |", "|---|---|"]
    return "\n".join([*lines, *(f"| {what} | {most:,} |" for what, most in limits.items()), ""])


if __name__ == "__main__":
    Path(__file__).with_name("settings.md").write_text(page(), "utf-8")
