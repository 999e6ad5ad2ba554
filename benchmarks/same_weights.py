"""Check that a change leaves learning as it was: `make same-weights BASE=commit`.

Every built-in method is trained briefly at BASE and in the working tree. The weights, and every metric that does not
depend on the clock, must be identical. Runs that BASE began must also resume in the working tree to those weights.
The cases are in `brief_runs.py`. What BASE gave is cached in `.same_weights_cache`.
"""

import argparse
import hashlib
import importlib.metadata
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BRIEF_RUNS = Path(__file__).with_name("brief_runs.py")
CACHE = ROOT / ".same_weights_cache"
_NAMES_SHOWN = 4


def git(*words: str) -> str:
    return subprocess.run(["git", *words], cwd=ROOT, check=True, text=True, stdout=subprocess.PIPE).stdout


def copy_source(commit: str | None, to: Path) -> None:
    """Copies a commit's files, or else the working tree's. Building in place would use stale files from `build`."""
    if commit:
        archive = to.with_suffix(".zip")
        git("archive", "-0", f"--output={archive}", commit)
        shutil.unpack_archive(archive, to)
        return
    for name in git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"):
        if (ROOT / name).is_file():
            (to / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, to / name)


def train_at(commit: str | None, out: Path, *options: str) -> None:
    """Installs a commit, or else the working tree, in a folder of its own, and does the brief runs with it."""
    print(f"Training at {commit or 'the working tree'}", flush=True)
    with tempfile.TemporaryDirectory() as temporary:
        source = Path(temporary, "source")
        installed = Path(temporary, "installed")
        copy_source(commit, source)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--no-build-isolation"]
        subprocess.run([*pip, "--target", str(installed), str(source)], check=True)
        # -S skips the hooks of an editable install, which would fill in modules from the working tree.
        python = [sys.executable, "-S", "-P"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(installed), *sys.path[1:]])}
        example = source / "examples" / "count_explorer.py"
        words = [*python, str(BRIEF_RUNS), str(example), str(out), *options]
        subprocess.run(words, cwd=temporary, env=environment, check=True)


def cached_base(commit: str) -> Path:
    """Returns the folder with a commit's outcomes, for these cases, this machine and these libraries."""
    libraries = sorted(f"{each.name}=={each.version}" for each in importlib.metadata.distributions())
    conditions = [BRIEF_RUNS.read_text(), platform.node(), sys.version, libraries]
    folder = CACHE / f"{commit}-{hashlib.sha256(json.dumps(conditions).encode()).hexdigest()[:8]}"
    if not (folder / "outcomes.json").exists():
        CACHE.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as unfinished:
            train_at(commit, Path(unfinished, "runs"))
            if not folder.exists():  # another check may have got there first
                Path(unfinished, "runs").rename(folder)
    return folder


def differences(base: dict[str, Any], whole: dict[str, Any], resumed: dict[str, Any]) -> list[str]:
    """Returns what is wrong with one case, given its outcomes at BASE, after the change, and resumed after it."""
    outcomes = {"at the base": base, "after the change": whole, "to resume": resumed}
    errors = [f"failed {when}: {each['error']}" for when, each in outcomes.items() if "error" in each]
    if errors:
        return errors
    found = []
    if base["weights_sha256"] != whole["weights_sha256"]:
        found.append("other weights")
    names = sorted((base.keys() | whole.keys()) - {"weights_sha256"})
    changed = [name for name in names if base.get(name) != whole.get(name)]
    if changed:
        found.append(f"{len(changed)} other metrics ({', '.join(changed[:_NAMES_SHOWN])})")
    if resumed["weights_sha256"] != whole["weights_sha256"]:
        found.append("the base's run resumes to other weights than an undisturbed run")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base", help="the commit to compare with")
    parser.add_argument("changed", nargs="?", help="a commit to take the place of the working tree")
    arguments = parser.parse_args()
    base = cached_base(git("rev-parse", "--verify", f"{arguments.base}^{{commit}}").strip())
    before = json.loads((base / "outcomes.json").read_text())
    with tempfile.TemporaryDirectory() as out:
        train_at(arguments.changed, Path(out), "--resume", str(base))
        after = json.loads(Path(out, "outcomes.json").read_text())

    differing = 0
    for name, outcome in before["whole"].items():
        found = differences(outcome, after["whole"][name], after["halves"][name])
        if "error" in before["halves"][name]:
            found.append(f"failed to begin at the base: {before['halves'][name]['error']}")
        print(f"{name:<28}{'; '.join(found) or 'same'}")
        differing += bool(found)
    print(f"{differing} of {len(before['whole'])} cases differ.")
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
