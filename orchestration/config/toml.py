"""Settings as people type them: TOML, which may also have counts such as 1.5M, and True in any letter case."""

from __future__ import annotations

import re
import tomllib
from pathlib import Path
from typing import Any

from echelon.core.errors import InputError
from echelon.core.settings import number
from echelon.core.storage import expanded

# Strings and comments are matched too, so that nothing inside them is changed.
_NOT_TOML = re.compile(
    r"""(?si)"{3}.*?"{3}|'{3}.*?'{3}|"(?:\\.|[^"])*"|'[^']*'|#[^\n]*"""
    r"|(?<![\w.-])(\d[\d_]*(?:\.\d+)?[km]|true|false)(?=\s*[#,\]}\n])"
)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        text = expanded(path).read_text("utf-8-sig")
        return _loaded(text)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except tomllib.TOMLDecodeError as error:
        lines = [text.split("\n")[int(line) - 1].strip() for line in re.findall(r"at line (\d+)", str(error))]
        cause = str(error).replace("Cannot overwrite a value", "A key is given twice")
        hint = ". Text needs quotes" * cause.startswith("Invalid value")
        raise InputError(": ".join([f"{path} is not TOML", *lines, cause + hint])) from error
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from error


def parse_assignment(text: str) -> tuple[str, Any]:
    """KEY=VALUE, where the value is TOML or else plain text."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f'--set takes KEY=VALUE, not "{text}"')
    try:
        return key, _loaded(f"value = {value}")["value"]
    except ValueError:
        return key, value.strip()


def _loaded(text: str) -> dict[str, Any]:
    def as_toml(found: re.Match[str]) -> str:
        return found[0] if not found[1] else found[1].lower() if found[1].isalpha() else f"{number(found[1]):f}"

    return tomllib.loads(_NOT_TOML.sub(as_toml, f"{text}\n"))
