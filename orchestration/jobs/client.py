"""A cluster's jobs, from anywhere that can reach its dashboard."""

from __future__ import annotations

import json
import os
import re
import tarfile
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from echelon.core.clock import awake
from echelon.core.data_file import file_keys, found_from
from echelon.core.environment import environment
from echelon.core.errors import InputError, RunError, unknown
from echelon.core.storage import Where, expanded, locate
from echelon.methods.registry import METHODS
from echelon.orchestration.config.limits import checked_workers
from echelon.orchestration.config.naming import default_name
from echelon.orchestration.config.overrides import Override, Pairs, as_pairs, given
from echelon.orchestration.config.planning import plan
from echelon.orchestration.config.recipes import find_recipe
from echelon.orchestration.jobs.parcel import ENTRYPOINT, PACKED, Parcel, parcel
from echelon.orchestration.ray.internals import QUIET, UPLOAD_EVERYTHING, jobs_client
from echelon.orchestration.ray.joining import check_lasting
from echelon.orchestration.suites.planning import plan_suite
from echelon.orchestration.suites.reading import Grid, read_suite

Paths = Sequence[str | PathLike[str]]
_STOP_SECONDS = 60  # for the runs of a stopped job to save
_ANSWER_SECONDS = 10, 120  # to connect, and to answer
_PACK_SECONDS = 3600


class Jobs:
    """`address` is the dashboard's URL. The token comes from RAY_AUTH_TOKEN, or from ~/.ray/auth_token."""

    def __init__(self, address: str) -> None:
        self.address = address.strip().rstrip("/") if "://" in address else f"http://{address.strip()}"
        if not self.address.startswith(("http://", "https://")):
            raise InputError(
                f"--address takes the URL of Ray's dashboard, such as http://127.0.0.1:8265, not {address}"
            )
        self._connected: Any = None

    def submit_suite(
        self,
        suite: str | PathLike[str],
        *,
        out: Where | None = None,
        settings: Pairs = (),
        in_process: bool = False,
        redis: str | None = None,
        ship: Paths = (),
        pip: Sequence[str] = (),
        **keys: Any,
    ) -> str:
        """Start `suite` on the cluster, and return the job's id. With `pip`, the runs are checked only there."""
        declared = read_suite(str(suite), as_pairs(settings, keys))
        if not pip:
            plan_suite(declared)
        with self._parcel(out, ship) as packed:
            grids = [_packed_grid(grid, packed) for grid in declared.grids]
            orders = declared.model_copy(update={"grids": grids}).model_dump(mode="json")
            orders = {"suite": orders, "out": out, "in_process": in_process, "redis": redis}
            return self._submit(packed, orders, declared.name, {"out": str(out)}, pip)

    def submit_train(
        self,
        method: str,
        task: str,
        *,
        out: Where | None = None,
        config: str | PathLike[str] | None = None,
        settings: Pairs = (),
        collectors: int | None = None,
        shards: int = 1,
        in_process: bool = False,
        ship: Paths = (),
        pip: Sequence[str] = (),
        **keys: Any,
    ) -> str:
        """Start `train` on the cluster, and return the job's id."""
        overrides = given(config, as_pairs(settings, keys))
        collectors, shards = checked_workers(collectors, shards)
        name = Path(str(out)).name if pip else default_name(plan(method, task, overrides))
        with self._parcel(out, ship) as packed:
            packed.add_task(task)
            newest = {each.identity: each for each in _with_packed_files(overrides, [method], packed)}
            pairs = [(each.key, each.value) for each in newest.values()]
            orders: dict[str, Any] = {"method": packed.add_method(method), "task": task, "out": out, "settings": pairs}
            orders |= {"collectors": collectors, "shards": shards, "in_process": in_process}
            return self._submit(packed, {"train": orders}, name, {"out": str(out)}, pip)

    def list(self) -> Sequence[dict[str, Any]]:
        """Echelon's jobs, oldest first."""
        with self._api() as api:
            jobs = [job for job in api.list_jobs() if job.submission_id and "out" in (job.metadata or {})]
        return [_entry(job) for job in sorted(jobs, key=lambda job: job.start_time) if "echelon" in job.metadata]

    def info(self, job: str) -> dict[str, Any]:
        """`id`, `name`, `state`, `out`, `started` (Unix time), `exit_status`, and Ray's `message` if it has none."""
        jobs = {entry["id"]: entry for entry in self.list()}
        if job not in jobs:
            raise InputError(unknown("job", job, jobs))
        return jobs[job]

    def logs(self, job: str, follow: bool = False) -> Iterator[str]:
        """What the job has printed, and with `follow` whatever it prints until it ends."""
        self.info(job)
        yield from self._logs(job, follow)

    def stop(self, job: str) -> None:
        """Have the job save its runs, and wait until it has ended. The same submission resumes them."""
        self.info(job)
        self._stop(job)

    def fetch(self, job: str, to: str | PathLike[str] | None = None, episodes: bool = False) -> Path:
        """Copy the runs in a job's `out` into a new folder. Only with their `episodes` can they be resumed."""
        out, to = self.info(job)["out"], expanded(to or Path("results", job)).absolute()
        if to.exists() and (to.is_file() or any(to.iterdir())):
            raise InputError(f"{to} is not an empty folder; choose another --out")
        name = f"echelon-fetch-{uuid.uuid4().hex}.tar"
        with parcel() as packed:
            orders = {"fetch": {"out": out, "name": name, "episodes": episodes}}
            packer = self._submit(packed, orders, f"fetch-{job}", {}, ())
        try:
            self._download(name, self._offer(packer), to)
        finally:
            self._stop(packer)
        return to

    def _offer(self, packer: str) -> dict[str, Any]:
        said, deadline = "", awake() + _PACK_SECONDS
        for text in self._logs(packer, follow=True):
            if found := re.search(f"{PACKED}(.*)\n", said := said + text):
                return json.loads(found[1])
            if awake() > deadline:
                break
        raise RunError(f"the cluster could not pack the results: {(said.strip() or 'no answer').splitlines()[-1]}")

    def _download(self, name: str, offer: Mapping[str, Any], to: Path) -> None:
        to.parent.mkdir(parents=True, exist_ok=True)
        with (
            self._api() as api,
            api.download(offer["node"], name, _PACK_SECONDS) as answer,
            tempfile.TemporaryDirectory(dir=to.parent) as folder,
            tempfile.TemporaryFile(dir=folder) as archive,
        ):
            answer.raise_for_status()
            archive.writelines(answer.iter_content(2**20))
            if archive.tell() != offer["bytes"]:
                raise RunError(f"the download broke off after {archive.tell():,} of {offer['bytes']:,} bytes")
            archive.seek(0)
            (whole := Path(folder, "whole")).mkdir()
            with tarfile.open(fileobj=archive) as tar:
                tar.extractall(whole, filter="data")
            whole.replace(to)

    def _logs(self, job: str, follow: bool) -> Iterator[str]:
        shown = 0
        while True:
            with self._api() as api:
                ended, text = api.get_job_status(job).is_terminal(), api.get_job_logs(job)
            yield text[shown:]
            shown = len(text)
            if ended or not follow:
                return
            time.sleep(1)

    def _stop(self, job: str) -> None:
        deadline = awake() + 2 * _STOP_SECONDS
        with self._api() as api:
            api.stop_job(job)
            while not api.get_job_status(job).is_terminal():
                if awake() > deadline:
                    raise RunError(f"{job} was told to stop, and has not ended in {2 * _STOP_SECONDS} s")
                time.sleep(0.2)

    def _parcel(self, out: Where | None, ship: Paths) -> AbstractContextManager[Parcel]:
        check_lasting(out)
        locate(out or "")  # which refuses a key in a URI
        return parcel([Path(path) for path in ship])

    def _submit(
        self, packed: Parcel, orders: Mapping[str, Any], name: str, metadata: Mapping[str, str], pip: Sequence[str]
    ) -> str:
        packed.seal(orders, own_packages=bool(pip))
        variables = {"RAY_JOB_STOP_WAIT_TIME_S": str(_STOP_SECONDS)}
        needed = {"working_dir": str(packed.folder), "env_vars": variables, **({"pip": [*pip]} if pip else {})}
        needed["config"] = {"eager_install": False}  # so that a node unpacks it only while `Cluster.admits` waits
        with self._api() as api, environment(UPLOAD_EVERYTHING):
            return api.submit_job(
                entrypoint=ENTRYPOINT,
                submission_id=f"{re.sub(r'[^A-Za-z0-9_-]+', '-', name)[:60]}-{uuid.uuid4().hex[:6]}",
                runtime_env=needed,
                metadata={"echelon": name, "job_name": name, **metadata},
            )

    @contextmanager
    def _api(self) -> Iterator[Any]:
        """Ray's client, with deadlines, and with errors that name their cause."""
        mode = {"RAY_AUTH_MODE": os.environ.get("RAY_AUTH_MODE", "token"), **QUIET}
        with environment({"RAY_API_SERVER_ADDRESS": self.address, **mode}):  # or RAY_ADDRESS would win
            from ray.exceptions import AuthenticationError

            refusal = RunError if self._connected else InputError
            try:
                self._connected = self._connected or jobs_client(self.address, _ANSWER_SECONDS)
                yield self._connected
            except (InputError, RunError):
                raise
            except AuthenticationError:
                raise refusal(f"{self.address} refused the token; put the cluster's in RAY_AUTH_TOKEN") from None
            except (OSError, RuntimeError, ValueError, KeyError) as error:
                raise refusal(f"Ray's Jobs API at {self.address} failed: {error}") from error


def _packed_grid(grid: Grid, packed: Parcel) -> Grid:
    """Packs what a grid needs, and returns it with the paths that those files have in the parcel."""
    for task in grid.tasks:
        packed.add_task(task)
    axes = [[_with_packed_files(choice, grid.methods, packed) for choice in axis] for axis in grid.axes]
    return grid.model_copy(update={"methods": [packed.add_method(method) for method in grid.methods], "axes": axes})


def _with_packed_files(overrides: Sequence[Override], methods: Sequence[str], packed: Parcel) -> list[Override]:
    keys = {key for method in methods for key in _file_keys_of(method)}
    return [
        each._replace(value=packed.add_data(str(found_from(each.folder, each.value))), folder="")
        if each.key.lower() in keys and each.value
        else each
        for each in overrides
    ]


@cache
def _built_in_file_keys() -> set[str]:
    return {key for name in METHODS for key in file_keys(find_recipe(name).settings)}


def _file_keys_of(method: str) -> set[str]:
    try:
        return set(file_keys(find_recipe(method).settings))
    except InputError:  # it needs a package that only the cluster will have
        return _built_in_file_keys()


def _entry(job: Any) -> dict[str, Any]:
    return {
        "id": job.submission_id,
        "name": job.metadata["echelon"],
        "state": job.status.value.lower(),
        "out": job.metadata["out"],
        "started": job.start_time / 1000,
        "exit_status": job.driver_exit_code,
        "message": (job.message or "") if job.driver_exit_code is None else "",
    }
