"""Settings as people type them: TOML, which may also have counts such as 1.5M, and True in any letter case."""

import re
import tomllib
from pathlib import Path
from typing import Any

from echelon.core.errors import InputError
from echelon.core.settings import number
from echelon.core.storage import expanded

_STRING_OR_COMMENT = r""""{3}.*?"{3}|'{3}.*?'{3}|"(?:\\.|[^"])*"|'[^']*'|#[^\n]*"""
_LOOSE_VALUE = r"(?<![\w.-])(?P<loose>\d[\d_]*(?:\.\d+)?[km]|true|false)(?=\s*[#,\]}\n])"
# Strings and comments are matched too, so that nothing inside them is changed.
_TOKEN = re.compile(f"{_STRING_OR_COMMENT}|{_LOOSE_VALUE}", re.DOTALL | re.IGNORECASE)


def read_toml(path: Path) -> dict[str, Any]:
    """Returns a file's table, or raises `InputError` with the line that is wrong."""
    try:
        text = expanded(path).read_text("utf-8-sig")
        return _parse(text)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not TOML: {_explained(error, text)}") from error
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from error


def _explained(error: tomllib.TOMLDecodeError, text: str) -> str:
    cause = str(error).replace("Cannot overwrite a value", "A key is given twice")
    if cause.startswith("Invalid value"):
        cause += ". Text needs quotes"
    at = re.search(r"at line (\d+)", cause)
    if not at:
        return cause
    line = text.split("\n")[int(at[1]) - 1]
    return f"{line.strip()}: {cause}"


def parse_assignment(text: str) -> tuple[str, Any]:
    """Returns the key and the value of KEY=VALUE, where the value is TOML or else plain text."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f'--set takes KEY=VALUE, not "{text}"')
    try:
        return key, _parse(f"value = {value}")["value"]
    except ValueError:
        return key, value.strip()


def _parse(text: str) -> dict[str, Any]:
    return tomllib.loads(_TOKEN.sub(_as_strict_toml, f"{text}\n"))


def _as_strict_toml(token: re.Match[str]) -> str:
    loose = token["loose"]
    if not loose:
        return token[0]
    return loose.lower() if loose.isalpha() else f"{number(loose):f}"
