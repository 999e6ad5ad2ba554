"""A function's instructions, without what depends on its layout or on its place in a file."""

import dis
import re
from bisect import bisect_left
from types import CodeType
from typing import Any

_PADDING = ("NOP", "NOT_TAKEN", "EXTENDED_ARG")
_ABOUT_A_CLASS = ("__firstlineno__", "__qualname__", "__doc__")  # the body of a class begins by storing these


def instructions(code: CodeType) -> list[tuple[str, Any]]:
    """Returns each operation with its operand. That of a jump is the index of its target."""
    steps: list[tuple[int, str, Any]] = []  # offset, operation, operand
    for each in dis.get_instructions(code):
        if each.opname == "STORE_NAME" and each.argval in _ABOUT_A_CLASS:
            steps.pop()  # which loaded the value
        elif each.opname not in _PADDING:
            steps += [(each.offset, operation, operand) for operation, operand in _taken_apart(each)]
    offsets = [offset for offset, _, _ in steps]
    return [
        (operation, bisect_left(offsets, operand) if dis.opmap[operation] in dis.hasjump else operand)
        for _, operation, operand in steps
    ]


def _taken_apart(instruction: dis.Instruction) -> list[tuple[str, Any]]:
    """Python joins two operations on local variables into one, but only if they are on the same line."""
    name = instruction.opname.replace("_BORROW", "")
    if joined := re.fullmatch(r"(\w+_FAST)_(\w+_FAST)", name):
        return list(zip(joined.groups(), instruction.argval, strict=True))
    return [(name, instruction.argval)]
