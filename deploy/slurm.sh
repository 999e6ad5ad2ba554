#!/usr/bin/env bash
# Runs a suite on a Ray cluster made of the job's nodes. The arguments are those of `echelon suite`:
#   sbatch --nodes=4 deploy/slurm.sh baselines --out /shared/baselines
#
#SBATCH --job-name=echelon
#SBATCH --nodes=2
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=12:00:00
#SBATCH --signal=B:TERM@180
set -euo pipefail

fail() {
  echo "error: $1" >&2
  exit 2
}

[[ $# -gt 0 && -n ${SLURM_JOB_ID:-} ]] || fail "usage: sbatch deploy/slurm.sh NAME|FILE.toml --out DIR|URI"
nodes=$(scontrol show hostnames "$SLURM_JOB_NODELIST")
# Not the host's name, which on the host itself may stand for loopback.
head_ip=${ECHELON_HEAD_IP:-$(hostname -I | cut -d ' ' -f 1)}
patience=${ECHELON_START_SECONDS:-300}

steps=()
token_file=$(mktemp "${TMPDIR:-/tmp}/echelon-$SLURM_JOB_ID-token.XXXXXX")
trap 'rm -f "$token_file"; kill "${steps[@]}" 2>/dev/null || true; wait' EXIT
trap 'exit 130' TERM INT

# The token reaches the nodes in the environment, since anyone can read a command line.
od -An -N32 -tx1 /dev/urandom | tr -d ' \n' >"$token_file"
RAY_AUTH_TOKEN=$(<"$token_file")
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
unset RAY_ADDRESS RAY_API_SERVER_ADDRESS RAY_AUTH_SKIP_METRICS

start() { # NODE, then options of `ray start`
  srun --nodes=1 --ntasks=1 --nodelist="$1" --cpu-bind=none --export=ALL ray start --block "${@:2}" &
  steps+=($!)
}

alive() {
  timeout 30 ray list nodes --address=http://127.0.0.1:8265 --filter=state=ALIVE --limit=10000 --format=yaml \
    2>/dev/null | grep -c 'state: ALIVE' || true
}

await_nodes() {
  local deadline=$((SECONDS + patience)) step
  until (($(alive) >= ${#steps[@]})); do
    for step in "${steps[@]}"; do
      kill -0 "$step" 2>/dev/null || fail "Ray did not start on a node; its message is above"
    done
    ((SECONDS < deadline)) || fail "the nodes did not join in $patience s; check ECHELON_HEAD_IP ($head_ip)"
    sleep 1
  done
}

start "$SLURMD_NODENAME" --head --node-ip-address="$head_ip" --port=6379 --dashboard-host=127.0.0.1 \
  --temp-dir="/tmp/ray-$SLURM_JOB_ID"
await_nodes
for node in $nodes; do
  [[ $node == "$SLURMD_NODENAME" ]] || start "$node" --address="$head_ip:6379"
done
await_nodes
echo "Ray's dashboard is at 127.0.0.1:8265 on $SLURMD_NODENAME, and its token is in $token_file there."

echelon suite "$@" --address "$head_ip:6379" &
suite=$!
# Only the first signal is passed on: a second would stop the suite before it has saved.
trap 'trap "" TERM INT; signalled=1; kill -TERM "$suite" 2>/dev/null || true' TERM INT
status=0
wait "$suite" || status=$?
if [[ -v signalled ]]; then # the signal ended that wait, and the suite is still saving
  status=0
  wait "$suite" || status=$?
fi
exit "$status"
