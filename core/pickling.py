"""Pickling a user's code by value, even where its annotations name what only a type checker imports."""

import io
from annotationlib import Format, ForwardRef, get_annotations
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle


def dumps(value: object, library: ModuleType = cloudpickle) -> bytes:
    """Returns what `cloudpickle.dumps` does. `library` may be another copy of cloudpickle, such as Ray's."""

    class Pickler(library.CloudPickler):  # type: ignore[name-defined, misc]
        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, ForwardRef):  # as in a dataclass's field: it holds all the variables of its module
                return ForwardRef, (part.__forward_arg__,)
            try:
                return super().reducer_override(part)
            except NameError:  # cloudpickle evaluates a function's annotations
                _quote_annotations(part)
                return super().reducer_override(part)

    file = io.BytesIO()
    Pickler(file).dump(value)
    return file.getvalue()


def _quote_annotations(function: FunctionType) -> None:
    """Turns annotations into text, apart from classes, since a method's first one names its settings."""
    values = get_annotations(function, format=Format.FORWARDREF)
    texts = get_annotations(function, format=Format.STRING)
    function.__annotations__ = {name: each if isinstance(each, type) else texts[name] for name, each in values.items()}
