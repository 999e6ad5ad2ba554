"""Methods and tasks that are given as Python functions, and what of a user's source tells runs apart."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from echelon.orchestration import InputError, dry_run, hiro, load, resume, train
from echelon.orchestration.config.functions.fingerprint import fingerprint
from echelon.orchestration.config.functions.recording import has_script, rebuild, record
from echelon.orchestration.config.naming import default_name
from echelon.runs.identity import code_digest
from tests.rigs import REACH, ROOT, essence, experiment, finish, start, suite_file, tiny

SHORT = tiny("td3", steps=360, eval_every=180, eval_episodes=1)
CELLS = [
    "import gymnasium, numpy as np, echelon\n"
    "from dataclasses import replace\n"
    "from echelon.learners import TaskSteps\n"
    "from echelon.orchestration import Agent, FlatAgentSettings, Method, flat_agent",
    "if __import__('typing').TYPE_CHECKING:\n    from echelon.envs import Task\n    from numpy import ndarray",
    "SCALE = 2",
    "class Mine(FlatAgentSettings):\n    bonus: float = 0",
    "class Mine(FlatAgentSettings):\n    bonus: float = 1",
    """
def mine(settings: Mine, task: Task):
    class WithBonus(TaskSteps):
        def __call__(self, windows, weights, rng):
            rows = super().__call__(windows, weights, rng)
            return rows._replace(reward=SCALE * rows.reward + settings.bonus * np.random.random())

    behaviour, network = flat_agent(settings, task, "flat", {"steps": 1})
    network = replace(network, view=WithBonus(**vars(network.view)))
    behaviour = replace(behaviour, noise=0.3) if SCALE > 1 else None
    return Method({"steps": behaviour}, {"learner": {"flat": network}}, {"agent": Agent(behaviour, "steps")})
""",
    """
class Line(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.target = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.target, {}

    def step(self, action: ndarray):
        return self.target, -float(abs(action - self.target)[0]), False, False, {}
""",
    "make_line = lambda: gymnasium.wrappers.TimeLimit(Line(), 30)",
]
NOTEBOOK = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell

shell = InteractiveShell.instance()
for cell in json.loads(sys.argv[1]):
    shell.run_cell(cell, store_history=True).raise_error()
"""
TRAINING = f"""
import os
def callback(evaluation):
    evaluation.log({{"pid": os.getpid() - PID}})
    if evaluation.steps == 180:
        evaluation.stop()
PID = os.getpid()
options = dict(settings={SHORT}, callback=callback)
assert echelon.train(mine, make_line, out="on-ray", **options).status["state"] == "stopped"
echelon.train(mine, make_line, out="on-ray", in_process=True, **options)
echelon.train(mine, make_line, out="in-process", in_process=True, **options)
run = echelon.train(mine, make_line, out="in-process", in_process=True, **options)
SCALE = 0
open("evaluation.json", "w").write(__import__("json").dumps(run.evaluate()))
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)


@pytest.fixture
def script(monkeypatch):
    """Runs text as a user's module, and returns its variables."""

    def script(text):
        name = f"script{len(list(Path().glob('script*.py')))}_{Path.cwd().name}".replace("-", "_")
        module = type(sys)(name)
        module.__file__ = str(Path(f"{name}.py").absolute())
        Path(module.__file__).write_text(text)
        monkeypatch.setitem(sys.modules, name, module)
        exec(compile(text, module.__file__, "exec"), vars(module))
        return vars(module)

    return script


def short_run(method, task=REACH, **options):
    return train(method, task, settings=SHORT, in_process=True, progress=False, **options)


# Each defines f, which returns 6. Changing the 2 to a 3 is an edit.
STORABLE = {
    "a global": "K = 2\ndef f(): return K * 3",
    "a closure": "def make(k):\n    def f(): return sum(k for _ in range(3))\n    return f\nf = make(2)",
    "a default that is gone": "k = 2\ndef f(k=k): return k * 3\nk = 1",
    "a factory's default": "def make(k):\n    def f(a=k, *, b=k): return a + b + a\n    return f\nf = make(2)",
    "a factory's annotation": "def make(T):\n    def f(a: T = 2): return a * 3\n    return f\nf = make(int)",
    "a lambda beside another": "g, f = (lambda: 0), (lambda: 2 * 3)",
    "a partial": "from functools import partial\ndef g(a, b): return a * b\nf = partial(g, 2, b=3)",
    "an array": "import numpy as np\nA = np.array([2, 3], np.float32)\ndef f(): return A.prod()",
    "a dataclass": "from dataclasses import dataclass\n@dataclass(frozen=True)\nclass C:\n    k: int = 1\n"
    "c = C(2)\ndef f(): return c.k * 3",
    "arguments": "import argparse\nargs = argparse.Namespace(k=2, s={'b', 'a'})\ndef f(): return args.k * 3",
    "decorators": "import functools, torch\n@functools.cache\ndef g(): return 2\n"
    "@torch.no_grad()\ndef f(): return g() * 3",
    "classes that name each other": "class A:\n    def b(self): return B()\nclass B(A):\n    @property\n"
    "    def k(self): return 2\ndef f(): return A().b().k * 3",
    "an enum": "import enum\nclass E(enum.Enum):\n    K = 2\ne = E.K\ndef f(): return e.value * 3",
    "a module of torch": "from torch import nn\nclass M(nn.Module):\n    def __init__(self):\n"
    "        super().__init__()\n        self.k = 2\ndef f(): return M().k * 3",
    "local settings": "from echelon.orchestration import Settings\ndef make():\n    class S(Settings):\n"
    "        k: int = 2\n    return lambda: S().k * 3\nf = make()",
    "a closure that is passed on": "def make(k):\n    def f(): return (lambda: k)() * 3\n    return f\nf = make(2)",
    "settings with an imported type": "from typing import Literal\nfrom echelon.orchestration import Settings\n"
    "class S(Settings):\n    k: Literal[1, 2] = 2\ndef f(): return S().k * 3",
    "a class that names its subclass": "class A:\n    def b(self) -> B: return B()\nclass B(A):\n    k = 2\n"
    "def f(): return A().b().k * 3",
    "types for a type checker": "from dataclasses import dataclass\n@dataclass\nclass C:\n    k: Absent = 2\n"
    "    def get(self) -> Absent: return self.k\ndef f(k: Absent | None = None) -> Absent: return C().get() * 3",
}
NOT_STORABLE = {
    "a tensor": "import torch\nT = torch.tensor([2, 3])\ndef f(): return int(T.prod())",
    "a class that was changed": "class C:\n    k = 1\nC.k = 2\ndef f(): return C.k * 3",
    "annotated and local classes": "class C:\n    k: int = 1\nC.k = 2\n"
    "def f(k: Absent = 3):\n    class D(C):\n        j: int = k\n    return D.k * D.j",
    "no source": "exec('def f(): return 3 * abs(2)')",
}


@pytest.mark.parametrize("case", [*STORABLE, *NOT_STORABLE])
def test_an_edit_changes_a_functions_record_and_a_comment_does_not(script, case):
    text = (STORABLE | NOT_STORABLE)[case]
    sources = record(script(text)["f"], "f")
    assert has_script(sources) == (case in STORABLE)
    assert case in NOT_STORABLE or rebuild(sources)() == 6
    assert code_digest(record(script(f"# Why\nunused = 1\n\n{text}  # so")["f"], "f")) == code_digest(sources)
    edited = text.replace("(2", "(3").replace("[2", "[3").replace(" 2", " 3").replace("=2", "=3")
    assert code_digest(record(script(edited)["f"], "f")) != code_digest(sources)


@pytest.mark.parametrize(
    "text",
    [
        "import helper\ndef f(): return helper.g() * 3",
        "import helper\ndef f(): return helper.helper() * 3",
        "import helper\ndef g(): return 3\ndef f(): return g() * helper.g()",
        "import helper\ndef g(): return 3\ndef f(): return helper.g() * g()",
        "from helper import g\ndef f(): return g() * 3",
        "def f():\n    from helper import g\n    return g() * 3",
    ],
)
def test_what_a_function_takes_from_the_users_other_files_is_recorded(script, text):
    records = []
    for k in (2, 3):
        Path("helper.py").write_text(f"K = {k}\ndef g(): return K\ndef helper(): return K" + "\n" * k)
        sys.modules.pop("helper", None)
        sys.path_importer_cache.clear()
        records.append(record(script(text)["f"], "f"))
    Path("helper.py").unlink()
    assert [rebuild(sources)() for sources in records] == [6, 9]
    sys.modules.pop("helper", None)


def test_layout_and_docstrings_are_not_in_a_fingerprint(script):
    plain = "def f(a, b):\n    class C: pass\n    return max(a, b) if a else C"
    dressed = "\n" * 300 + "def f(a, b):\n    'F.'\n    class C: 'C.'\n    return max(a,\n b) if a else C"
    swapped = plain.replace("max(a, b)", "max(b, a)")
    first, second, third = (fingerprint(script(text)["f"]) for text in (plain, dressed, swapped))
    assert first == second != third


def test_a_built_in_function_is_the_built_in_method():
    assert default_name(experiment(hiro, "PointMaze")) == "hiro-PointMaze-seed0"


@pytest.mark.parametrize(
    ("method", "task", "message"),
    [
        (lambda settings, task: None, REACH, "annotated as a kind of Settings"),
        (dict, REACH, "written with def"),
        (3, REACH, r"method must be str \| a function"),
        ("td3", lambda: 3, "must return one gymnasium.Env"),
    ],
)
def test_a_wrong_function_is_refused_before_anything_is_written(method, task, message):
    with pytest.raises(InputError, match=message):
        train(method, task)
    assert not Path("results").exists()


@pytest.mark.slow
def test_a_run_without_a_copy_of_its_functions_takes_them_again_and_refuses_an_edit(script):
    text = "\n".join(CELLS).replace("SCALE = 2", "import torch\nSCALE = 2\nONE = torch.ones(1)")
    text = text.replace("SCALE > 1", "SCALE > ONE").replace("Line(), 30", "Line(), 30 * int(ONE)")
    mine, make_line = map(script(text).get, ("mine", "make_line"))
    expected = short_run(mine, make_line, out="run").evaluate()
    with pytest.raises(InputError, match=r"load\(run, method=function\)"):
        load("run", allow_import=True).evaluate()
    again = script(f"# again\n{text}")
    functions = {"method": again["mine"], "task": again["make_line"]}
    assert load("run", **functions).evaluate() == expected
    assert resume("run", steps=540, in_process=True, **functions).status["resumed_from_steps"] == 360
    edited = script(text.replace("SCALE = 2", "SCALE = 3").replace("30 *", "20 *"))
    with pytest.raises(InputError, match="source has changed"):
        short_run(edited["mine"], make_line, out="run")
    with pytest.raises(InputError, match="differs"):
        load("run", method=mine, task=edited["make_line"]).evaluate()


@pytest.mark.slow
@pytest.mark.thorough
def test_a_notebooks_functions_and_callback_work_on_ray_and_the_run_opens_without_the_notebook(tmp_path):
    cells = json.dumps([*CELLS, TRAINING])
    notebook = start([sys.executable, "-c", NOTEBOOK, cells], cwd=tmp_path, env={"IPYTHONDIR": str(tmp_path)})
    result = finish(notebook, seconds=300)
    assert result.returncode == 0, result.stdout + result.stderr
    assert essence(load("on-ray")) == essence(load("in-process"))
    assert ("callback/agent/pid", 180, 0) in essence(load("on-ray"))["metrics"]
    with pytest.raises(InputError, match="--import"):
        load("on-ray").evaluate()
    assert load("on-ray", allow_import=True).evaluate() == json.loads(Path("evaluation.json").read_text())


def test_comments_docstrings_and_formatting_are_not_code():
    plain = "class A:\n    pass\ndef f(x):\n    return {'a': (x + 1) * 2}\n"
    dressed = '"""Why."""\nclass A:\n    "An A."\n\ndef f(\n  x,\n):\n  # so\n  return ({"a": (x+1)*2,})\n'
    assert code_digest({"a.py": plain}) == code_digest({"a.py": dressed})
    edits = [plain.replace("(x + 1)", "x + 1"), plain.replace("'a'", "'b'"), plain.replace("2", "2.0")]
    assert len({code_digest({"a.py": text}) for text in [plain, *edits]}) == 4


@pytest.mark.slow
def test_a_comment_changes_no_folder_and_a_folder_that_an_earlier_release_named_is_found(tmp_path):
    file = Path(shutil.copy(ROOT / "examples/count_explorer.py", "mine.py"))
    first = short_run("mine.py:explorer").path
    file.write_text(f"# A comment\n{file.read_text()}")
    assert short_run("mine.py:explorer").path == first
    earlier = first.rename(first.with_name(first.name[:-8] + "0123abcd"))
    assert short_run("mine.py:explorer").path == earlier
    study = suite_file(tmp_path / "study.toml", "mine.py:explorer", **SHORT)
    assert {key: dry_run(study)[key] for key in ("runs", "done")} == {"runs": [earlier.name], "done": 1}
    file.write_text(file.read_text().replace("np.sqrt", "np.cbrt"))
    assert dry_run(study)["done"] == 0


@pytest.mark.slow
def test_the_manuals_programs_run(script):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    assert blocks.pop() == (ROOT / "examples/optuna_search.py").read_text()
    brief = 'steps=200, eval_episodes=1, flat={"steps_per_update": 50}, in_process=True'
    assert [script(block.replace('steps="20k"', brief))["run"].status["state"] for block in blocks] == ["done"] * 2
