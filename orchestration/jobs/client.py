"""A cluster's jobs, from anywhere that can reach its dashboard."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from echelon.core.entry_points import entry_point
from echelon.core.errors import InputError, unknown
from echelon.core.storage import Where, expanded
from echelon.orchestration.config.limits import checked_workers
from echelon.orchestration.config.naming import default_name
from echelon.orchestration.config.overrides import Pairs, as_pairs, given
from echelon.orchestration.config.planning import plan
from echelon.orchestration.jobs.dashboard import Dashboard
from echelon.orchestration.jobs.fetching import download
from echelon.orchestration.jobs.parcel import Parcel, new_parcel
from echelon.orchestration.ray.joining import lasting_location
from echelon.orchestration.suites.planning import plan_suite
from echelon.orchestration.suites.reading import read_suite


class Jobs:
    """Submits, follows, stops and fetches the jobs on a Ray cluster.

    `address` is the dashboard's URL. The token comes from RAY_AUTH_TOKEN, or from ~/.ray/auth_token.

    A job takes along this copy of Echelon, the user's methods, tasks and data files, and the paths in `ship`. It is
    checked here first, so that a mistake shows at once. With packages to install from `pip`, it is checked only there.
    """

    def __init__(self, address: str) -> None:
        self._dashboard = Dashboard(address)
        self.address = self._dashboard.address

    @entry_point
    def submit_suite(
        self,
        suite: str | PathLike[str],
        *,
        out: Where | None = None,
        settings: Pairs = (),
        in_process: bool = False,
        redis: str | None = None,
        wandb: str | None = None,
        ship: Sequence[str | PathLike[str]] = (),
        pip: Sequence[str] = (),
        **keys: Any,
    ) -> str:
        """Starts `suite` on the cluster, and returns the job's id."""
        declared = read_suite(str(suite), as_pairs(settings, keys))
        planned = [] if pip else [launch.configuration for launch in plan_suite(declared)]
        lasting_location(out)
        with new_parcel(ship, planned) as parcel:
            packed = parcel.add_suite(declared).model_dump(mode="json")
            request = {"suite": packed, "out": out, "in_process": in_process, "redis": redis, "wandb": wandb}
            return self._submit(parcel, request, declared.name, {"out": str(out)}, pip)

    @entry_point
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
        wandb: str | None = None,
        ship: Sequence[str | PathLike[str]] = (),
        pip: Sequence[str] = (),
        **keys: Any,
    ) -> str:
        """Starts `train` on the cluster, and returns the job's id."""
        overrides = given(config, as_pairs(settings, keys))
        collectors, shards = checked_workers(collectors, shards)
        planned = [] if pip else [plan(method, task, overrides)]
        name = default_name(planned[0]) if planned else Path(str(out)).name
        lasting_location(out)
        with new_parcel(ship, planned) as parcel:
            parcel.add_task(task)
            winners = {override.identity: override for override in parcel.add_data_files(overrides, [method])}
            arguments = {
                "method": parcel.add_method(method),
                "task": task,
                "out": out,
                "settings": [(override.key, override.value) for override in winners.values()],
                "collectors": collectors,
                "shards": shards,
                "in_process": in_process,
                "wandb": wandb,
            }
            return self._submit(parcel, {"train": arguments}, name, {"out": str(out)}, pip)

    @entry_point
    def list(self) -> Sequence[dict[str, Any]]:
        """Returns Echelon's jobs, oldest first, each as `info` gives it."""
        with self._dashboard.api() as api:
            jobs = [job for job in api.list_jobs() if _is_echelons_training(job)]
        return [_entry(job) for job in sorted(jobs, key=lambda job: job.start_time)]

    @entry_point
    def info(self, job: str) -> dict[str, Any]:
        """Returns a job's `id`, `name`, `state`, `out`, `started` (Unix time), `exit_status` and `message`.

        The message is Ray's, and is given only for a job without an exit status.
        """
        jobs = {entry["id"]: entry for entry in self.list()}
        if job not in jobs:
            raise InputError(unknown("job", job, jobs))
        return jobs[job]

    @entry_point
    def logs(self, job: str, follow: bool = False) -> Iterator[str]:
        """Yields what the job has printed, and with `follow` whatever it prints until it ends."""
        self.info(job)  # which refuses an unknown job
        yield from self._dashboard.logs(job, follow)

    @entry_point
    def stop(self, job: str) -> None:
        """Has the job save its runs, and waits until it has ended. The same submission resumes them."""
        self.info(job)  # which refuses an unknown job
        self._dashboard.stop(job)

    @entry_point
    def fetch(self, job: str, to: str | PathLike[str] | None = None, episodes: bool = False) -> Path:
        """Copies the runs in a job's `out` into a new folder. Only with their `episodes` can they be resumed."""
        out = self.info(job)["out"]
        folder = expanded(to or Path("results", job)).absolute()
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise InputError(f"{folder} is not an empty folder; choose another --out")
        archive = f"echelon-fetch-{uuid.uuid4().hex}.tar"
        with new_parcel() as parcel:
            request = {"fetch": {"out": out, "name": archive, "episodes": episodes}}
            packing_job = self._submit(parcel, request, f"fetch-{job}", metadata={}, pip=())
        try:
            download(self._dashboard, packing_job, archive, folder)
        finally:
            self._dashboard.stop(packing_job)
        return folder

    def _submit(
        self, parcel: Parcel, request: Mapping[str, Any], name: str, metadata: Mapping[str, str], pip: Sequence[str]
    ) -> str:
        parcel.seal(request, own_packages=bool(pip))
        return self._dashboard.submit(parcel.folder, name, metadata, pip)


def _is_echelons_training(job: Any) -> bool:
    """A job that only packs results for `fetch` has no `out`."""
    return bool(job.submission_id) and {"echelon", "out"} <= (job.metadata or {}).keys()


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
