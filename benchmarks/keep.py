"""Keep a study's curves in one small file, TO/echelon-curves.jsonl, which `echelon report TO` reads.

python benchmarks/keep.py results benchmarks/curves/NAME
"""

import typer

from echelon.core.errors import InputError
from echelon.reports import keep_curves


def main(results: str, to: str) -> None:
    """Add the runs at or below RESULTS to the curves file in the folder TO, and print its path."""
    try:
        print(keep_curves(results, to))
    except InputError as error:
        raise typer.BadParameter(str(error)) from error


if __name__ == "__main__":
    typer.run(main)
