"""A hash of the code behind each rule, so that a change to the library reruns its jobs."""

import ast
import re
from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from pathlib import Path

from peakdriver.paths import PACKAGE

_TOP_LEVEL_DEFINITION = re.compile(rb"^(def |class |@)", re.MULTILINE)


def _list_imported_names(node: ast.AST) -> Iterator[str]:
    """Yield every dotted name imported at any depth. In `from a import b`, b may be a module."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    else:
        for child in ast.iter_child_nodes(node):
            # Expressions are most of a module, and cannot contain an import.
            if not isinstance(child, ast.expr):
                yield from _list_imported_names(child)


def _parse_imports(source: bytes) -> ast.AST:
    """Parse no further than the last import, since every run waits for this."""
    definition = _TOP_LEVEL_DEFINITION.search(source, source.rfind(b"import ") + 1)
    try:
        return ast.parse(source[: definition.start()] if definition else source)
    except SyntaxError:
        # The source was truncated inside a string, or after a decorator.
        return ast.parse(source)


@cache
def _find_module_files(dotted_name: str) -> list[Path]:
    """Return the library's files that importing `dotted_name` executes, its packages' included."""
    root_name, *parts = dotted_name.split(".")
    if root_name != "peakdriver" or not parts:
        return []
    path = PACKAGE.joinpath(*parts)
    files = [file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()]
    return _find_module_files(dotted_name.rpartition(".")[0]) + files


@cache
def _inspect_file(path: Path) -> tuple[bytes, set[Path]]:
    """Return a file's digest, and the library files that it imports."""
    source = path.read_bytes()
    names = _list_imported_names(_parse_imports(source)) if path.suffix == ".py" else []
    return sha256(source).digest(), {file for name in names for file in _find_module_files(name)}


@cache
def hash_code(script: Path) -> str:
    """Return 16 hexadecimal digits for `script` and every library module that it imports."""
    digests, pending_paths = {}, [script]
    while pending_paths:
        path = pending_paths.pop()
        if path not in digests:
            digests[path], imported_paths = _inspect_file(path)
            pending_paths += imported_paths
    return sha256(b"".join(sorted(digests.values()))).hexdigest()[:16]
