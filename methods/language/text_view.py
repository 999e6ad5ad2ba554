"""The rooms as text. It reads without colour too."""

from __future__ import annotations

from rich.text import Text

from echelon.envs.rooms.floor import ABSENT, CARRYING, COLOURS, DIRECTION, DOORS, EXIT, KEY, KEY_COLOUR, XS, YS, X, Y
from echelon.methods.language.guide import Guide

_STYLES = ("red", "green", "blue", "magenta", "yellow", "bright_black")
_DOORS = (("/ ", "open"), ("[]", "closed"), ("[K", "locked"))


def drawn(session: Guide) -> Text:
    state, walls = session.state.tolist(), session.floor.walls
    places, key = list(zip(state[XS], state[YS], strict=True)), state[KEY_COLOUR]
    marks = {places[EXIT]: Text("EX", "black on green"), places[KEY]: Text("K ", f"bold {_STYLES[key]}")}
    labels = {}
    for colour, style, place, stands in zip(COLOURS, _STYLES, places, state[DOORS], strict=False):
        if stands != ABSENT:
            marks[place] = Text(_DOORS[stands][0], f"bold reverse {style}")
            labels[place[0] > len(walls) // 2, place[1]] = Text(f"{colour}, {_DOORS[stands][1]}", style)
    marks[state[X], state[Y]] = Text(">v<^"[state[DIRECTION]] + " K"[state[CARRYING]], "bold")
    rows = []
    for y, row in enumerate(walls.T):
        left, right = (labels.get((side, y), Text()) for side in (False, True))
        cells = (marks.get((x, y), Text("##" if wall else ". ", "dim")) for x, wall in enumerate(row))
        rows.append(Text.assemble(" " * (15 - len(left)), left, " ", *cells, " ", right))
    legend = f"{'':16}K the {COLOURS[key]} key, EX the exit, >v<^ the agent. {session.steps_left} steps left."
    return Text("\n").join([*rows, Text(legend)])
