"""Real servers on loopback: Redis, S3 and a Ray cluster of several nodes."""

import secrets
import socket
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
import pyarrow.fs

from echelon.core.environment import environment
from echelon.orchestration.ray.local import NO_PROBES, kept_local, private_home
from tests.rigs import wait_until

AWS = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def serve(words, port):
    process = subprocess.Popen([*map(str, words)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def listening():
        assert process.poll() is None
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    wait_until(listening)
    return process


class Redis:
    """It stores nothing, so a restart forgets every lease."""

    def __init__(self):
        self.port, self.password = free_port(), secrets.token_hex(12)
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"
        self.start()

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", self.port, "--save", "", "--requirepass", self.password]
        self.process = serve(["redis-server", *options], self.port)

    def close(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def s3():
    """Gives a function from a path in a bucket to its URI."""
    port = free_port()
    query = f"endpoint_override=127.0.0.1:{port}&scheme=http&region=us-east-1"
    with serve([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port], port) as server, environment(AWS):
        try:
            pyarrow.fs.FileSystem.from_uri(f"s3://lab?{query}&allow_bucket_creation=true")[0].create_dir("lab")
            yield lambda path: f"s3://lab/{path}?{query}"
        finally:
            server.kill()


class Nodes:
    """A head with a dashboard and a Jobs server, and further nodes as a test adds them."""

    def __init__(self, private, cpus, **options):
        from ray.cluster_utils import Cluster

        self.temporary, self.cluster, self.family = private, Cluster(), {}
        Path(private, "ray").mkdir()  # where Ray notes the cluster's address
        port = free_port()
        self.head = self.add(cpus, temp_dir=private, dashboard_port=port, dashboard_host="127.0.0.1", **options)
        self.address, self.dashboard = self.cluster.address, f"http://127.0.0.1:{port}"

    def add(self, cpus, **options):
        with private_home(self.temporary):
            node = self.cluster.add_node(
                num_cpus=cpus,
                memory=8 * 2**30,
                resources=dict(NO_PROBES),
                dashboard_agent_listen_port=free_port(),
                metrics_export_port=free_port(),
                **options,
            )
        self.family[node] = psutil.Process(node.all_processes["raylet"][0].process.pid)
        return node

    def kill(self, node):
        """With all its processes, as when the power goes."""
        for process in self.family.pop(node).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.cluster.remove_node(node, allow_graceful=False)

    def close(self):
        for node in reversed(list(self.family)):
            self.kill(node)
        self.cluster.shutdown()


@contextmanager
def ray_cluster(cpus, **options):
    quick = {"RAY_health_check_period_ms": "500", "RAY_health_check_initial_delay_ms": "0"}
    with (
        kept_local() as private,
        environment(quick | {"RAY_metrics_report_interval_ms": "3000", "RAY_TMPDIR": private}),
        closing(Nodes(private, cpus, **options)) as nodes,
    ):
        yield nodes
