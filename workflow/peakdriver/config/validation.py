"""Validate values against a settings model, and report every error in the user's terms."""

import os
from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any

from pydantic import ValidationError

from peakdriver.config.fields import Model
from peakdriver.config.json_schema import build_json_schema, describe_expected_value
from peakdriver.errors import InputError, InputErrors, suggest_name


def validate_settings(
    model: type[Model], value: Any, *, source: object, input_paths: list[str] | None = None
) -> Model:
    """Convert parsed YAML to a settings model.

    Args:
        model: The class to validate against.
        value: Nested dicts and lists of scalars.
        source: The file or function that error messages name.
        input_paths: If given, receives every input path in `value`, even if validation fails.

    Returns:
        The settings, with defaults filled in.

    Raises:
        InputErrors: One error for each invalid key.
    """
    try:
        return model.model_validate(value, context=input_paths)
    except ValidationError as error:
        schema = build_json_schema(model)
        hints = dict(_describe_error(details, value, schema) for details in error.errors())
        raise InputErrors([InputError(source, *item) for item in hints.items()]) from None


def validate_arguments(model: type[Model], function_name: str, /, **arguments: Any) -> Model:
    """Validate a Python function's keyword arguments as the config is validated.

    Args:
        model: The class to validate against.
        function_name: The function that error messages name.
        arguments: Values by key. None selects the default.

    Returns:
        The settings, with defaults filled in.
    """
    return validate_settings(model, _convert_to_builtin(arguments), source=function_name)


def validate_thread_count(threads: int, function_name: str) -> None:
    """Raise `InputError`, naming `function_name`, unless `threads` is a positive integer."""
    if not isinstance(threads, Integral) or threads < 1:
        raise InputError(function_name, f"threads is {threads!r}", "Make it 1 or more")


def _convert_to_builtin(value: Any) -> Any:
    """Convert paths, tuples, mappings, and NumPy and pandas values to what YAML would give."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _convert_to_builtin(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_convert_to_builtin(item) for item in value]
    return value


def _describe_error(
    details: Mapping[str, Any], root_value: Any, root_schema: dict[str, Any]
) -> tuple[str, str]:
    """Return the cause and the hint for one of pydantic's errors."""
    steps = list(_follow_location(details["loc"], root_value, root_schema))
    _, value, schema = steps[-1]
    key_path = ".".join(key for key, _, _ in steps if isinstance(key, str))
    if details["type"] == "extra_forbidden":
        key = details["loc"][-1]
        hint = suggest_name(key, list(schema["properties"]))
        return f"{key_path}.{key} is not a known key".lstrip("."), hint
    if details["type"] == "missing":
        return f"{key_path} is missing", f"Add it. {schema.get('description', '')}"
    if details["type"] == "too_long":
        cause = f"{key_path} has {len(details['input']):,} entries"
        return cause, f"Keep at most {details['ctx']['max_length']:,}"
    shown_value = "blank" if value is None else f"{value!r:.60}"
    cause = f"{key_path or 'the content'} is {shown_value}"
    return cause, f"Make it {describe_expected_value(schema)}"


def _follow_location(
    location: tuple[str | int, ...], value: Any, schema: dict[str, Any]
) -> Iterator[tuple[str | int | None, Any, dict[str, Any]]]:
    """Yield the key, value and schema at each level of an error's location.

    It stops at a union, since the user needs its alternatives and not one error for each.
    """
    yield None, value, schema
    for key in location:
        if "items" in schema:
            schema = schema["items"]
            value = value[key] if isinstance(value, list) and isinstance(key, int) else value
        elif child := schema.get("properties", {}).get(key, schema.get("additionalProperties")):
            schema, value = child, value.get(key) if isinstance(value, Mapping) else None
        else:
            return
        yield key, value, schema
