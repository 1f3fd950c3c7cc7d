"""The base model and the field types that every setting is built from.

The YAML reader leaves each scalar as a string, so these types do the conversion. The Python
interface passes real numbers and booleans through the same types.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

Item = TypeVar("Item")
Model = TypeVar("Model", bound="Settings")


def _convert_to_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


def _convert_to_number(value: Any) -> Any:
    """Parse `1e3` as well, which pydantic rejects for an integer field."""
    if isinstance(value, bool):
        return str(value)
    if isinstance(value, str):
        with suppress(ValueError):
            return float(value)
    return value


def _convert_to_lowercase(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _convert_to_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _record_input_path(path: str, info: ValidationInfo) -> str:
    """Expand `~/`, and append the path to the validation context, if that is a list.

    Existence is checked later, so that missing files are reported together with other errors.
    """
    if path.startswith("~/"):
        path = str(Path(path).expanduser())
    if info.context is not None:
        info.context.append(path)
    return path


# Annotate a Literal with this to accept its values in any letter case.
ANY_CASE = BeforeValidator(_convert_to_lowercase)
# Annotate a number with this, after its bounds.
NUMERIC = BeforeValidator(_convert_to_number)
# Annotate a list with this, after its bounds, to accept a single value as a list of one.
ONE_OR_MANY = BeforeValidator(_convert_to_list)
# Annotate a string with this, after its pattern, to accept a number as its text.
TEXTUAL = BeforeValidator(_convert_to_text)

Text = Annotated[str, TEXTUAL]
InputPath = Annotated[Text, AfterValidator(_record_input_path)]
Number = Annotated[float, NUMERIC]
FalseDiscoveryRate = Annotated[float, Field(gt=0, le=1), NUMERIC]
OneOrMany = Annotated[list[Item], ONE_OR_MANY]


class Settings(BaseModel):
    """A mapping in the config or the sample sheet. Unknown keys are errors."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        # Most jobs only unpickle settings, and need no validator.
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_blank_values(cls, value: Any) -> Any:
        """A key with a blank value takes its default."""
        if value is None:
            return {}
        if not isinstance(value, Mapping):
            return value
        return {
            str(key): item
            for key, item in value.items()
            if item is not None or key not in cls.model_fields
        }

    def inherit_from(self, parent: "Settings") -> Self:
        """Return a copy with `parent`'s value for each of its keys that is not set here."""
        unset_keys = type(parent).model_fields.keys() - self.model_fields_set
        return self.model_copy(update={key: getattr(parent, key) for key in unset_keys})

    def extract(self, base_model: type[Model]) -> Model:
        """Return only the keys of `base_model`, a class that this one derives from."""
        values = {key: getattr(self, key) for key in base_model.model_fields}
        return base_model.model_construct(**values)
