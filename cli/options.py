"""The options and arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from echelon.core.errors import InputError

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Import = Annotated[bool, Option("--import", help="Run the user's code that the run names.")]
Steps = Annotated[str | None, Option(metavar="N", help="Steps to train for, such as 200k or 1.5M.")]
Preset = Annotated[str | None, Option(metavar="fast|paper", help="The defaults; fast by default.")]
Assignments = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting; repeatable.")]
Device = Annotated[str | None, Option(metavar="auto|cpu|cuda", help="Where learners run.")]
Collectors = Annotated[int | None, Option(metavar="N", help="By default one a lane, as cores allow.")]
Shards = Annotated[int, Option(metavar="N", help="Replay shards.")]
InProcess = Annotated[bool, Option("--in-process", help="Use no Ray.")]
Address = Annotated[str | None, Option(metavar="HOST:PORT|auto", help="The Ray cluster that this machine is in.")]
Redis = Annotated[str | None, Option(metavar="URL", help="The Redis through which jobs share a suite.")]
Wandb = Annotated[str | None, Option(metavar="PROJECT", help="Also log to this Weights & Biases project.")]
Config = Annotated[list[Path] | None, Option(metavar="FILE.toml", help="A file of settings.")]
RunsFolder = Annotated[str, Argument(metavar="DIR|URI", help="A run, or a folder with runs below it.")]


def one_file(config: list[Path] | None) -> Path | None:
    """Returns the file of `--config`. A second one is refused, where Typer would silently drop the first."""
    if config and len(config) > 1:
        raise InputError(f"--config takes one file, and not {' and '.join(map(str, config))}")
    return config[0] if config else None


def parse_settings(assignments: list[str] | None, **flags: str | None) -> list[tuple[str, Any]]:
    """Returns the keys and values of `--set`, after those of the flags that stand for a setting, such as `--seed`."""
    from echelon.orchestration.config.toml import parse_assignment

    texts = [f"{key}={value}" for key, value in flags.items() if value is not None]
    texts += assignments or []
    return [parse_assignment(text) for text in texts]
