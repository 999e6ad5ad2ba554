"""The program that a job runs on the cluster, in its parcel."""

from __future__ import annotations

import json
import signal
import sys
import tarfile
import time
from pathlib import Path
from typing import Any

from echelon.core.errors import InputError, RunError
from echelon.core.signals import Interrupted
from echelon.core.storage import Location, locate, relative
from echelon.orchestration.jobs.parcel import ORDERS, PACKED
from echelon.orchestration.ray.internals import logs_folder
from echelon.orchestration.ray.joining import joined
from echelon.orchestration.suites.reading import Suite
from echelon.orchestration.suites.running import run_suite
from echelon.orchestration.train_and_resume import train
from echelon.runs import checkpoints
from echelon.runs.checkpoints import Checkpoint, File
from echelon.runs.folder import CONFIG, MARKER, PRUNED, RunFolder, find_runs

_OFFER_SECONDS = 6 * 3600


def main(orders: dict[str, Any]) -> None:
    if "train" in orders:
        train(**orders["train"])
    elif "suite" in orders:
        run_suite(Suite.model_validate(orders.pop("suite")), address=None, progress=True, **orders)
    else:
        _offer(**orders["fetch"])


def _offer(out: str, name: str, episodes: bool) -> None:
    """Put the results where Ray's dashboard serves files from, until this job is stopped."""
    import ray

    with joined("auto", name, None, print):
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        archive = logs_folder() / name
        try:
            _pack(locate(out), archive, episodes)
            node = ray.get_runtime_context().get_node_id()
            print(PACKED + json.dumps({"node": node, "bytes": archive.stat().st_size}), flush=True)
            time.sleep(_OFFER_SECONDS)
        finally:
            archive.unlink(missing_ok=True)


def _pack(out: Location, archive: Path, episodes: bool) -> None:
    with tarfile.open(archive, "w") as tar:
        for run in find_runs(out):
            for path in _files(run, episodes):
                with path.open("rb") as file:
                    entry = tarfile.TarInfo(relative(path, out))
                    entry.size, entry.mtime = file.seek(0, 2), int(time.time())
                    file.seek(0)
                    tar.addfile(entry, file)


def _all_but_episodes(checkpoint: Checkpoint) -> list[File]:
    return [*checkpoint.arrays.values(), *checkpoint.metrics]


def _files(run: RunFolder, episodes: bool) -> list[Location]:
    """A run with its newest checkpoint, which stays for at least one more interval if the run is live."""
    files = [run.path / CONFIG, run.path / MARKER]
    files += [*run.path.glob("attempts/*/attempt.json"), *run.path.glob("attempts/*/status.json")]
    files += [*run.path.glob("attempts/*/error.txt"), *run.path.glob("*.parquet"), *run.path.glob("*/*.parquet")]
    files += [run.path / PRUNED]
    needs = Checkpoint.files if episodes and not run.is_pruned() else _all_but_episodes
    try:
        checkpoint = checkpoints.latest(run, needs)
    except RunError:  # its manifests come without their files, so that opening it tells what is damaged
        checkpoint = None
        files += run.path.glob("attempts/*/checkpoints/*/manifest.json")
    if checkpoint:
        weights = checkpoint.arrays["weights"].path
        names = [weights.replace("weights.safetensors", "manifest.json"), *(f.path for f in needs(checkpoint))]
        files += [run.path / name for name in names]
    return [file for file in files if file.is_file()]


if __name__ == "__main__":
    try:
        main(json.loads(Path(ORDERS).read_bytes()))
    except Interrupted as stop:
        sys.exit(f"{stop} To resume, submit it again.")
    except (InputError, RunError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
