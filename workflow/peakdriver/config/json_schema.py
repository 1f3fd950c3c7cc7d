"""The JSON schema of a settings model, and its constraints in words."""

from functools import cache
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from peakdriver.config.fields import Settings

_TYPE_DESCRIPTIONS = {
    "object": "a set of 'key: value' lines",
    "array": "a list",
    "string": "one piece of text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
}
_BOUND_DESCRIPTIONS = {
    "minimum": "at least",
    "exclusiveMinimum": "above",
    "maximum": "at most",
    "exclusiveMaximum": "below",
    "minItems": "of length at least",
}


class _SchemaGenerator(GenerateJsonSchema):
    """Leaves out generated titles, so that a `title` is always a description of valid values."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> dict[str, Any]:
        return {key: item for key, item in super().model_schema(schema).items() if key != "title"}

    def dict_schema(self, schema: Any) -> dict[str, Any]:
        # The base class drops the title of the values.
        values_schema = self.generate_inner(schema["values_schema"])
        return super().dict_schema(schema) | {"additionalProperties": values_schema}

    def nullable_schema(self, schema: Any) -> dict[str, Any]:
        # None only stands for a key that is not set.
        return self.generate_inner(schema["schema"])


@cache
def build_json_schema(model: type[Settings]) -> dict[str, Any]:
    """Return the JSON schema of `model`, with every reference inlined."""
    schema = model.model_json_schema(schema_generator=_SchemaGenerator)
    definitions = schema.pop("$defs", {})

    def inline_references(node: Any) -> Any:
        if isinstance(node, list):
            return list(map(inline_references, node))
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            node = definitions[node["$ref"].rpartition("/")[2]] | node
        return {key: inline_references(item) for key, item in node.items() if key != "$ref"}

    return inline_references(schema)


def describe_expected_value(schema: dict[str, Any]) -> str:
    """Return a noun phrase for the values that `schema` allows, such as "a number, at most 1"."""
    if "title" in schema:
        return schema["title"]
    if "anyOf" in schema:
        return " or ".join(map(describe_expected_value, schema["anyOf"]))
    if "enum" in schema or "const" in schema:
        return " or ".join(map(str, schema.get("enum") or [schema["const"]]))
    bounds = [f"{text} {schema[key]}" for key, text in _BOUND_DESCRIPTIONS.items() if key in schema]
    return ", ".join([_TYPE_DESCRIPTIONS[schema["type"]], *bounds])
