"""JSON against a schema, as Python programs write it."""

import re
from typing import TypeVar

import msgspec

from yolo.errors import UserError

T = TypeVar("T")
_STRING_OR_NAN = re.compile(r'("(?:[^"\\]++|\\.)*+")|NaN|-?Infinity')


def decode_json(text: str, schema: type[T], origin: str, what: str) -> T:
    """NaN and Infinity, which `json.dump` writes although JSON has neither, count as null."""
    try:
        try:
            return msgspec.json.decode(text, type=schema, strict=False)
        except msgspec.DecodeError:
            if "NaN" not in text and "Infinity" not in text:
                raise
        text = _STRING_OR_NAN.sub(lambda match: match[1] or "null", text)
        return msgspec.json.decode(text, type=schema, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        if "truncated" in str(error):
            raise UserError(f"{origin}: incomplete: the JSON is cut off or empty") from None
        raise UserError(f"{origin}: not {what}: {error}") from None
