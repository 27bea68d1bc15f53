"""The `-S data.KEY=VALUE` option."""

import yaml

from yolo.errors import UserError


def parse_assignments(assignments: list[str]) -> dict[str, object]:
    return dict(map(_parse, assignments))


def _parse(assignment: str) -> tuple[str, object]:
    key, _, value = assignment.partition("=")
    try:
        return key.removeprefix("data."), yaml.load(value, yaml.BaseLoader)
    except yaml.YAMLError:
        raise UserError(f"--set-param: {assignment!r} should be data.KEY=VALUE, in YAML") from None
