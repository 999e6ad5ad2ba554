"""Many finished run folders, for timing the commands that read them: copies of one tiny real run, with its weights."""

import os
import shutil
from pathlib import Path

from .processes import echelon, timed

STEPS = 5000


def train_tiny_run(out: Path) -> Path:
    settings = {"steps": STEPS, "eval_episodes": 1}
    timed(echelon("train", "hiro", "AntMaze", "--in-process", "--out", out, settings=settings))
    return out


def copy_by_links(folder: Path, to: Path) -> None:
    """Copies a folder with hard links, so that thousands of copies take no space."""
    shutil.copytree(folder, to, copy_function=os.link)
