"""YAML files read against a typed schema, with one-line errors."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from yolo.errors import UserError
from yolo.utils.text import read_text

MAX_YAML_BYTES = 16 * 2**20


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


S = TypeVar("S", bound=Schema)


def read_yaml(path: Path) -> dict[str, Any]:
    """Every scalar stays a string for the schema to type: `no` is a name, `1e-4` a number."""
    try:
        content = yaml.load(read_text(path, MAX_YAML_BYTES), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise UserError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict):
        raise UserError(f"{path}: expected `key: value` lines")
    return content


def validate(schema: type[S], content: object, origin: object) -> S:
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        raise UserError(f"{origin}: {_describe(schema, error.errors()[0])}") from None


def flatten(section: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """By dotted key."""
    flat: dict[str, Any] = {}
    for key, value in section.items():
        flat |= (
            flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def _describe(schema: type[Schema], problem: Mapping[str, Any]) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        guesses = difflib.get_close_matches(key, _keys(schema), n=1, cutoff=0.8)
        return f"{key}: unknown key" + "".join(f" (did you mean {guess}?)" for guess in guesses)
    if problem["type"] == "model_type":
        return f"{key}: expected `key: value` lines"
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if isinstance(problem["input"], str):
        message += f", got {problem['input'][:100]!r}"
    return f"{key}: {message}" if key and not message.startswith(f"{key}.") else str(message)


def _keys(schema: type[Schema]) -> list[str]:
    keys = list(schema.model_fields)
    for name, field in schema.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Schema):
            variants = field.annotation, *field.annotation.__subclasses__()
            keys += [f"{name}.{key}" for variant in variants for key in _keys(variant)]
    return keys
