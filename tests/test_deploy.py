"""What can be checked of deploy/ without Docker, Kubernetes, Slurm or Ray."""

import configparser
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tomllib
from contextlib import suppress
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from echelon.orchestration.leases.redis import PASSWORD
from echelon.orchestration.ray.metrics import SERIES
from tests.rigs import ROOT, wait_until

DEPLOY = ROOT / "deploy"
KUBERNETES = "1.33"
MANIFESTS = [each for path in sorted(DEPLOY.glob("kubernetes/*")) for each in yaml.safe_load_all(path.read_text())]
KINDS = {manifest["kind"]: manifest["spec"] for manifest in MANIFESTS}
CLUSTERS = [KINDS["RayCluster"], KINDS["RayJob"]["rayClusterSpec"]]
NODES = [group["template"] for spec in CLUSTERS for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"])]


def read(name):
    return yaml.safe_load((DEPLOY / name).read_text())


def mappings(tree):
    if isinstance(tree, dict):
        yield tree
    for inner in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from mappings(inner)


def test_the_manual_says_how_each_file_was_checked():
    rows = re.findall(r"(?m)^\| (`.*?) \| (?:run|validated|untested)", (DEPLOY / "README.md").read_text())
    named = {path for name in re.findall("`(.*?)`", "".join(rows)) for path in DEPLOY.glob(name)}
    assert named == {path for path in DEPLOY.rglob("*") if path.is_file()} - {DEPLOY / "README.md"}


def test_the_image_gets_every_package_and_nothing_else():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = {*project["tool"]["setuptools"]["package-dir"].values(), project["project"]["readme"]}
    needed |= set(project["project"]["license-files"])
    rules = (ROOT / ".dockerignore").read_text().splitlines()
    assert "*" in rules
    assert {rule[1:] for rule in rules if rule.startswith("!")} == needed | {"pyproject.toml", "constraints.txt"}


def test_the_manifests_match_the_image():
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    user = int(re.findall(r"(?m)^USER (\d+)$", dockerfile)[-1])
    assert user != 0
    assert {node["spec"]["securityContext"]["runAsUser"] for node in NODES} == {user}
    for spec in CLUSTERS:
        assert f"ray=={spec['rayVersion']}" in (ROOT / "constraints.txt").read_text().split()


def test_kubernetes_objects_and_ray_pods_fit_the_schemas():
    plain = [each for each in MANIFESTS if each["kind"] not in ("RayCluster", "RayJob", "PodMonitor")]
    pods = [{"apiVersion": "v1", "kind": "Pod", **node} for node in NODES]
    for manifest in plain + pods:
        kubernetes_validate.validate(manifest, KUBERNETES, strict=True)
    with pytest.raises(kubernetes_validate.ValidationError, match="volumez"):
        kubernetes_validate.validate(pods[0] | {"spec": pods[0]["spec"] | {"volumez": []}}, KUBERNETES, strict=True)


def test_ray_needs_the_token_that_prometheus_sends():
    (endpoint,) = KINDS["PodMonitor"]["podMetricsEndpoints"]
    secret = endpoint["authorization"]["credentials"]
    assert secret["key"] == "auth_token"  # where KubeRay looks
    for spec in CLUSTERS:
        assert spec["authOptions"] == {"mode": "token", "secretName": secret["name"]}
    for node in NODES:
        assert KINDS["PodMonitor"]["selector"]["matchLabels"].items() <= node["metadata"]["labels"].items()
        variables = {each["name"]: each.get("value") for each in node["spec"]["containers"][0]["env"]}
        assert variables["RAY_USAGE_STATS_ENABLED"] == "0"
        assert not any(name.startswith("RAY_AUTH") for name in variables)


def test_the_head_and_the_board_have_the_password_of_a_lasting_redis():
    tolerance = KINDS["RayCluster"]["gcsFaultToleranceOptions"]
    (redis,) = KINDS["StatefulSet"]["template"]["spec"]["containers"]
    (password,) = redis["env"]
    (service,) = (each for each in MANIFESTS if each["kind"] == "Service")
    assert tolerance["redisAddress"] == f"{service['metadata']['name']}:{service['spec']['ports'][0]['port']}"
    assert tolerance["redisPassword"] == {"valueFrom": password["valueFrom"]}
    assert password | {"name": PASSWORD} in NODES[0]["spec"]["containers"][0]["env"]
    assert f'--appendonly yes --requirepass "${{{password["name"]}:?}}"' in redis["command"][-1]
    assert redis["workingDir"] == redis["volumeMounts"][0]["mountPath"]


def test_nothing_is_open_outside_the_cluster_and_no_secret_is_written_down():
    assert not {"Secret", "Ingress"} & set(KINDS)
    assert KINDS["Service"]["type"] == "ClusterIP"
    assert {spec["headGroupSpec"]["serviceType"] for spec in CLUSTERS} == {"ClusterIP"}
    for mapping in mappings(MANIFESTS):
        assert not {"hostNetwork", "hostPort", "nodePort", "enableIngress", "ipBlock", "redis-password"} & set(mapping)
        if re.search("PASSWORD|TOKEN|SECRET", mapping.get("name", "")):
            assert "value" not in mapping
    assert len({each["metadata"]["namespace"] for each in MANIFESTS}) == 1
    assert KINDS["NetworkPolicy"]["podSelector"] == {}
    for rule in KINDS["NetworkPolicy"]["ingress"]:
        (source,) = rule["from"]
        assert source == {"podSelector": {}} or (source["namespaceSelector"]["matchLabels"] and rule["ports"])


def test_the_ray_job_runs_a_shipped_suite_into_a_folder_that_all_nodes_share():
    program, verb, suite, option, out = shlex.split(KINDS["RayJob"]["entrypoint"])
    assert (program, verb, option) == ("echelon", "suite", "--out")
    assert (ROOT / f"orchestration/suites/shipped/{suite}.toml").exists()
    assert int(yaml.safe_load(KINDS["RayJob"]["runtimeEnvYAML"])["env_vars"]["RAY_JOB_STOP_WAIT_TIME_S"]) >= 60
    (claim,) = (each for each in MANIFESTS if each["kind"] == "PersistentVolumeClaim")
    assert claim["spec"]["accessModes"] == ["ReadWriteMany"]
    for node in NODES:
        (volume,), (mount,) = node["spec"]["volumes"], node["spec"]["containers"][0]["volumeMounts"]
        assert volume == {"name": mount["name"], "persistentVolumeClaim": {"claimName": claim["metadata"]["name"]}}
        assert Path(out).is_relative_to(mount["mountPath"])


def test_the_dashboard_shows_every_series_with_all_its_labels():
    dashboard = json.loads((DEPLOY / "grafana/dashboards/echelon.json").read_text())
    shown = {}
    for target in (target for panel in dashboard["panels"] for target in panel["targets"]):
        query = re.fullmatch(r'max by \((.*)\) \(ray_echelon_(\w+)\{suite=~"\$suite", run=~"\$run"\}\)', target["expr"])
        shown[query[2]] = query[1].split(", ")
        assert re.findall(r"\{\{(\w+)\}\}", target["legendFormat"]) == shown[query[2]][1:]
    assert shown == {name: ["suite", "run", *labels] for name, (_, labels) in SERIES.items()}
    variables = {variable["name"]: variable["query"] for variable in dashboard["templating"]["list"]}
    for name in ("suite", "run"):
        assert re.fullmatch(rf"label_values\(ray_echelon_(\w+).*, {name}\)", variables[name])[1] in SERIES


def test_prometheus_sends_the_token_and_grafana_logs_in_to_it():
    (job,) = read("prometheus/prometheus.yml")["scrape_configs"]
    for client in (job, *job["http_sd_configs"]):
        assert client["authorization"] == {"type": "Bearer", "credentials_file": "ray-token"}
    (source,) = read("grafana/provisioning/datasources/prometheus.yml")["datasources"]
    assert source["basicAuth"]
    assert source["secureJsonData"]["basicAuthPassword"].startswith("$__file{")
    assert read("prometheus/web.yml")["basic_auth_users"] == {source["basicAuthUser"]: "REPLACE_WITH_A_BCRYPT_HASH"}


def test_grafana_has_no_way_in_without_a_password_of_the_users():
    settings = configparser.ConfigParser()
    settings.read_string((DEPLOY / "grafana/grafana.ini").read_text())
    assert settings["server"]["http_addr"] == "127.0.0.1"
    assert not settings.getboolean("users", "allow_sign_up")
    for section in ("auth.anonymous", "metrics", "snapshots", "public_dashboards"):
        assert not settings.getboolean(section, "enabled")
    for key in ("admin_password", "secret_key"):
        assert settings["security"][key].startswith("$__file{")


STAND_INS = {
    "scontrol": "printf 'a\\nb\\nc\\n'",
    "hostname": "echo 192.0.2.1 192.0.2.2",
    "srun": 'node=${3#--nodelist=}; while [[ $1 == --* ]]; do shift; done; NODE=$node exec "$@"',
    "ray": """
        if [[ $1 == list ]]; then sleep 0.1; sed 's/.*/    state: ALIVE/' node-*; exit; fi
        [[ $1 == start ]] || { touch forbidden; exit 1; }
        [[ $NODE != "${BROKEN:-}" ]] || exit 1
        [[ $NODE == "${LOST:-}" ]] || echo "$$ $RAY_AUTH_MODE $RAY_USAGE_STATS_ENABLED $RAY_AUTH_TOKEN $*" >"node-$NODE"
        exec sleep 60""",
    "echelon": """
        trap 'echo TERM >>signals; left=6' TERM
        echo node-* "$RAY_AUTH_TOKEN" "$@" >suite
        for ((left = ${TICKS:-0}; left > 0; left--)); do sleep 0.05; done
        for up in node-*; do read -r pid _ <"$up"; kill -0 "$pid" || exit 99; done
        [[ -e signals ]] && exit 130
        exit "${STATUS:-0}"
        """,
    "pkill": "touch forbidden",
    "killall": "touch forbidden",
}


@pytest.fixture
def sbatch(tmp_path):
    """Starts the script on three nodes, among stand-ins that leave notes in `tmp_path`."""
    (programs := tmp_path / "bin").mkdir()
    for name, text in STAND_INS.items():
        (programs / name).write_text(f"#!{shutil.which('bash')}\n{text}\n")
        (programs / name).chmod(0o755)
    started = []

    def sbatch(**variables):
        slurm = {"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "[a-c]", "SLURMD_NODENAME": "b", "RAY_AUTH_TOKEN": "old"}
        env = {"PATH": f"{programs}:{os.defpath}", "TMPDIR": str(tmp_path), **slurm, **variables}
        words = ["bash", DEPLOY / "slurm.sh", "baselines", "--out", "/shared/out"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        started.append(subprocess.Popen(words, cwd=tmp_path, env=env, start_new_session=True, **pipes))
        return started[-1]

    yield sbatch
    for job in started:
        with suppress(ProcessLookupError):
            os.killpg(job.pid, signal.SIGKILL)
        job.wait()
    assert not [*tmp_path.glob("forbidden"), *tmp_path.glob("*token*")]


def test_slurm_runs_the_suite_once_all_nodes_have_joined_with_a_new_token(sbatch, tmp_path):
    job = sbatch(STATUS="3")
    said = job.communicate(timeout=30)[0]  # which also waits for the nodes, since they hold the pipe
    assert job.returncode == 3, said
    *joined, token, words = (tmp_path / "suite").read_text().strip().split(" ", 4)
    assert joined == ["node-a", "node-b", "node-c"]
    assert words == "suite baselines --out /shared/out --address 192.0.2.1:6379"
    assert re.fullmatch("[0-9a-f]{64}", token)
    assert token not in said
    for node in joined:
        _, *variables, words = (tmp_path / node).read_text().split(" ", 4)
        assert variables == ["token", "0", token]
        assert token not in words
        assert ("--dashboard-host=127.0.0.1" if node == "node-b" else "--address=192.0.2.1:6379") in words


def test_slurm_passes_the_time_limit_on_once_and_keeps_ray_until_the_suite_has_saved(sbatch, tmp_path):
    assert "\n#SBATCH --signal=B:TERM@" in (DEPLOY / "slurm.sh").read_text()
    job = sbatch(TICKS="600")
    wait_until((tmp_path / "suite").exists, 30)
    (token,) = tmp_path.glob("*token*")
    assert token.stat().st_mode & 0o777 == 0o600
    job.terminate()
    wait_until((tmp_path / "signals").exists, 30)
    job.terminate()
    job.communicate(timeout=30)
    assert (job.returncode, (tmp_path / "signals").read_text()) == (130, "TERM\n")


@pytest.mark.parametrize(
    ("variables", "message"),
    [({"BROKEN": "c"}, "did not start"), ({"LOST": "c", "ECHELON_START_SECONDS": "1"}, "did not join")],
)
def test_slurm_gives_up_on_a_missing_node(sbatch, tmp_path, variables, message):
    job = sbatch(**variables)
    assert message in job.communicate(timeout=30)[0]
    assert job.returncode == 2
    assert not (tmp_path / "suite").exists()


@pytest.mark.slow
def test_the_slurm_script_passes_shellcheck():
    subprocess.run(["shellcheck", DEPLOY / "slurm.sh"], check=True)
