"""What every public Python function does round its work."""

import inspect
from annotationlib import Format, get_annotations
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from echelon.core.errors import InputError
from echelon.core.randomness import global_generators_restored

# These would mean nothing in a message.
_ALIASES = {
    "Where": "str | PathLike[str]",
    "Pairs": "dict",
    "Callback": "a function",
    "MethodFunction": "a function",
    "MakeEnv": "a function",
}


def entry_point[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Makes a function refuse arguments that do not fit their annotations, and restore the global generators."""
    signature = inspect.signature(function, annotation_format=Format.FORWARDREF)

    @wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> R:
        call = signature.bind(*args, **kwargs)
        try:
            valid = _parameters(function).model_validate(call.arguments)
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            wanted = _in_users_terms(get_annotations(function, format=Format.STRING)[name])
            raise InputError(f"{function.__name__}: {name} must be {wanted}, not {call.arguments[name]!r}") from None
        call.arguments.update({name: getattr(valid, name) for name in valid.model_fields_set})
        with global_generators_restored():
            return function(*call.args, **call.kwargs)

    return checked


def _in_users_terms(annotation: str) -> str:
    for alias, meaning in _ALIASES.items():
        annotation = annotation.replace(alias, meaning)
    return annotation


@cache
def _parameters(function: Callable[..., object]) -> type[BaseModel]:
    """Returns a model of the annotated parameters. It is made at the first call, so that importing stays quick."""
    signature = inspect.signature(function, annotation_format=Format.FORWARDREF)  # the result's type may be unknown
    fields: dict[str, Any] = {
        name: (parameter.annotation, None)
        for name, parameter in signature.parameters.items()
        if parameter.annotation is not parameter.empty and parameter.kind is not parameter.VAR_KEYWORD
    }
    config = ConfigDict(arbitrary_types_allowed=True)
    return create_model(function.__name__, __config__=config, __module__=function.__module__, **fields)
