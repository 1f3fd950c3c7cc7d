"""Read YAML with every value as typed, so that `001`, `no` and `1e3` stay text."""

from typing import Any

import yaml

from peakdriver.errors import InputError
from peakdriver.io.text import PathLike, read_text

MAX_BYTES = 4 << 20
MAX_DEPTH = 20
MAX_VALUES = 500_000
_NULL = {"", "~", "null", "Null", "NULL"}


def read_yaml(path: PathLike) -> Any:
    """Return the file at `path` as nested dicts and lists of strings, with None for a blank.

    Raises:
        InputError: The YAML is invalid, repeats a key, or exceeds the size limits.
    """
    text = read_text(path, max_bytes=MAX_BYTES)
    try:
        # Parsing alone has no recursion, so it is safe on any nesting.
        depth = 0
        for event in yaml.parse(text, yaml.CBaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise _build_size_error(path)
        root = yaml.compose(text, yaml.CBaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            path,
            f"this is not valid YAML ({getattr(error, 'problem', None) or 'unreadable character'})",
            "Indent with spaces, not tabs, and quote values that hold ':', '#' or '*'",
            mark.line + 1 if mark else None,
        ) from None
    value_count = 0

    def convert_node(node: yaml.Node, depth: int) -> Any:
        nonlocal value_count
        value_count += 1
        if depth > MAX_DEPTH or value_count > MAX_VALUES:
            raise _build_size_error(path)
        if isinstance(node, yaml.ScalarNode):
            return None if not node.style and node.value in _NULL else node.value
        if isinstance(node, yaml.SequenceNode):
            return [convert_node(item, depth + 1) for item in node.value]
        merged_items: dict[str, Any] = {}
        own_items: dict[str, Any] = {}
        for key, item in node.value:
            line = key.start_mark.line + 1
            value = convert_node(item, depth + 1)
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(path, "a key is a list or a mapping", "Use a plain name", line)
            if key.value in own_items:
                raise InputError(path, f"the key {key.value!r} is given twice", "Keep one", line)
            sources = value if isinstance(value, list) else [value]
            if key.value == "<<" and all(isinstance(source, dict) for source in sources):
                for source in sources:
                    merged_items = source | merged_items
            else:
                own_items[key.value] = value
        return merged_items | own_items

    return None if root is None else convert_node(root, 0)


def _build_size_error(path: PathLike) -> InputError:
    return InputError(
        path,
        f"it nests deeper than {MAX_DEPTH} levels or holds over {MAX_VALUES:,} values",
        "Check its indentation and aliases, or split it",
    )
