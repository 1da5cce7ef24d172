"""The base class of all settings models, and the description of their fields for other interfaces."""

import reprlib
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from agl_core.errors import AglError

_JSON_TYPES: dict[str, type] = {"integer": int, "number": float, "boolean": bool, "string": str}


class SettingSpec(NamedTuple):
    """What a command-line option, a widget or a table needs to know of one setting."""

    value_type: type
    description: str
    choices: tuple[str, ...]
    """Empty unless the value is one of a list of names."""
    minimum: float | None
    maximum: float | None
    default: Any
    default_description: str
    """For a `default` of None, how the value is computed."""


def declare_computed_default(description: str) -> Any:
    """Return a field whose default is None, with a `description` of the value that replaces None."""
    return Field(None, json_schema_extra={"default_description": description})


class Settings(BaseModel):
    """Immutable settings that reject unknown names, infinities and NaN."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def validate_values(cls, **values: Any) -> Self:
        """Return the settings for `values`, or raise an `AglError` that names the first invalid one."""
        try:
            return cls(**values)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            reason = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            if error["type"] == "extra_forbidden":
                reason = f"there is no such setting. The settings are {', '.join(cls.model_fields)}"
            if error["loc"]:
                reason = f"{error['loc'][0]} cannot be {reprlib.repr(error['input'])}: {reason}."
            raise AglError(reason) from None

    @classmethod
    def describe_settings(cls) -> dict[str, SettingSpec]:
        """Return the spec of each scalar field, by name, in the order of declaration."""
        specs = {}
        for name, field in cls.model_json_schema()["properties"].items():
            # An optional field is the union of its type and null.
            schema = field.get("anyOf", [{}])[0] | field
            if schema.get("type") in _JSON_TYPES:
                specs[name] = SettingSpec(
                    value_type=_JSON_TYPES[schema["type"]],
                    description=schema.get("description", ""),
                    choices=tuple(schema.get("enum", ())),
                    minimum=schema.get("minimum", schema.get("exclusiveMinimum")),
                    maximum=schema.get("maximum", schema.get("exclusiveMaximum")),
                    default=schema.get("default"),
                    default_description=schema.get("default_description", ""),
                )
        return specs
