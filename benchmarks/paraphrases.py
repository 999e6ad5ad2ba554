"""How well sentences are understood: python benchmarks/paraphrases.py [FILE.tsv] [--show]

The file has the columns `sentence` and `instruction`, which is "-" where the right answer is a question. The key is
yellow. The shipped sentences are model-written and model-labelled, and played no part in building the reader.
"""

from __future__ import annotations

import csv
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from echelon.methods.language.understanding.reading import understand

HELD_OUT = Path(__file__).with_name("paraphrases.tsv")


def tally(file: Path, show: bool = False) -> Counter[str]:
    counts: Counter[str] = Counter()
    for row in csv.DictReader(file.read_text("utf-8-sig").splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE):
        reading, wanted = understand(row["sentence"], "yellow"), row["instruction"]
        acted = "-" if reading.question else reading.instruction
        if wanted == "-":
            outcome = "refused" if acted == wanted else "wrongly accepted"
        else:
            outcome = "understood" if acted == wanted else "asked back" if acted == "-" else "taken for another"
        counts[outcome] += 1
        if show and acted != wanted:
            print(f"{outcome}: {row['sentence']} -> {reading.question or acted}")
    return counts


def main(file: Annotated[Path, typer.Argument()] = HELD_OUT, show: bool = False) -> None:
    counts = tally(file, show)
    for outcomes in (("understood", "asked back", "taken for another"), ("refused", "wrongly accepted")):
        total = sum(counts[outcome] for outcome in outcomes)
        print(", ".join(f"{each} {counts[each]} of {total} ({counts[each] / max(1, total):.1%})" for each in outcomes))


if __name__ == "__main__":
    typer.run(main)
