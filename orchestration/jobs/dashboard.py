"""Calling the Jobs API of a Ray dashboard."""

import os
import re
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from echelon.core.clock import awake
from echelon.core.environment import environment
from echelon.core.errors import InputError, RunError
from echelon.orchestration.jobs.parcel import ENTRYPOINT
from echelon.orchestration.ray.internals import QUIET, UPLOAD_EVERYTHING, jobs_client

_SAVE_SECONDS = 60  # for the runs of a stopped job to save
_STOP_SECONDS = 2 * _SAVE_SECONDS
_TIMEOUT_SECONDS = 10, 120  # to connect, and to answer
_LOG_POLL_SECONDS = 1
_STOP_POLL_SECONDS = 0.2
_LONGEST_NAME = 60  # in a job's id


class Dashboard:
    """Ray's Jobs API at a URL, with deadlines, and with errors that name their cause. It connects at the first call."""

    def __init__(self, address: str) -> None:
        self.address = address.strip().rstrip("/") if "://" in address else f"http://{address.strip()}"
        if not self.address.startswith(("http://", "https://")):
            raise InputError(
                f"--address takes the URL of Ray's dashboard, such as http://127.0.0.1:8265, not {address}"
            )
        self._client: Any = None

    def submit(self, parcel_folder: Path, name: str, metadata: Mapping[str, str], pip: Sequence[str]) -> str:
        """Uploads a sealed parcel, starts its job, and returns the job's id."""
        runtime_env: dict[str, Any] = {
            "working_dir": str(parcel_folder),
            "env_vars": {"RAY_JOB_STOP_WAIT_TIME_S": str(_SAVE_SECONDS)},
            "config": {"eager_install": False},  # so that a node unpacks it only while `Cluster.admits` waits
        }
        if pip:
            runtime_env["pip"] = list(pip)
        plain_name = re.sub(r"[^A-Za-z0-9_-]+", "-", name)[:_LONGEST_NAME]
        with self.api() as api, environment(UPLOAD_EVERYTHING):
            return api.submit_job(
                entrypoint=ENTRYPOINT,
                submission_id=f"{plain_name}-{uuid.uuid4().hex[:6]}",
                runtime_env=runtime_env,
                metadata={"echelon": name, "job_name": name, **metadata},
            )

    def logs(self, job: str, follow: bool) -> Iterator[str]:
        """Yields what a job has printed, and with `follow` whatever is new each second until it ends."""
        shown = 0
        while True:
            with self.api() as api:
                ended = api.get_job_status(job).is_terminal()  # asked first, so that no last line is missed
                text = api.get_job_logs(job)
            yield text[shown:]
            shown = len(text)
            if ended or not follow:
                return
            time.sleep(_LOG_POLL_SECONDS)

    def stop(self, job: str) -> None:
        """Tells a job to stop, and waits until it has ended."""
        deadline = awake() + _STOP_SECONDS
        with self.api() as api:
            api.stop_job(job)
            while not api.get_job_status(job).is_terminal():
                if awake() > deadline:
                    raise RunError(f"{job} was told to stop, and has not ended in {_STOP_SECONDS} s")
                time.sleep(_STOP_POLL_SECONDS)

    @contextmanager
    def api(self) -> Iterator[Any]:
        """Gives Ray's client. A failure is an `InputError` if the dashboard never answered, and later a `RunError`."""
        mode = {"RAY_AUTH_MODE": os.environ.get("RAY_AUTH_MODE", "token"), **QUIET}
        with environment({"RAY_API_SERVER_ADDRESS": self.address, **mode}):  # or RAY_ADDRESS would win
            from ray.exceptions import AuthenticationError

            refusal = RunError if self._client else InputError
            try:
                self._client = self._client or jobs_client(self.address, _TIMEOUT_SECONDS)
                yield self._client
            except InputError, RunError:
                raise
            except AuthenticationError:
                raise refusal(f"{self.address} refused the token; put the cluster's in RAY_AUTH_TOKEN") from None
            except (OSError, RuntimeError, ValueError, KeyError) as error:
                raise refusal(f"Ray's Jobs API at {self.address} failed: {error}") from error
