"""The one error that users are meant to read."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

# The similarity that one typo leaves in a word of four letters.
MIN_SIMILARITY = 0.75
# A longer list would bury the error.
MAX_CHOICES = 30


class InputError(ValueError):
    """An error in the user's input.

    Args:
        source: The file, key or function in which it lies.
        cause: What is wrong.
        hint: How to fix it.
        line: The line of `source`, counted from 1.
    """

    def __init__(self, source: object, cause: str, hint: str, line: int | None = None) -> None:
        super().__init__(str(source), cause, hint, line)
        self.source, self.cause, self.hint, self.line = str(source), cause, hint, line

    def __str__(self) -> str:
        location = self.source if self.line is None else f"{self.source}, line {self.line}"
        return f"{location}: {self.cause.rstrip('.')}. {self.hint.rstrip('.')}."


class InputErrors(InputError):
    """Several `problems`, found in one pass and shown together."""

    def __init__(self, problems: Sequence[InputError]) -> None:
        super().__init__(*problems[0].args)
        self.problems = list(problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def suggest_name(word: str, choices: list[str]) -> str:
    """Return a hint for an unknown `word`: the one of `choices` that it misspells, or them all."""
    similar_choices = [choice for choice in choices if _is_misspelling(word, choice)]
    if len(similar_choices) == 1:
        return f"Perhaps you meant {similar_choices[0]}"
    listed_choices = similar_choices or choices
    suffix = (
        f" and {len(listed_choices) - MAX_CHOICES} more"
        if len(listed_choices) > MAX_CHOICES
        else ""
    )
    return f"Use one of {', '.join(listed_choices[:MAX_CHOICES])}{suffix}"


def _is_misspelling(word: str, choice: str) -> bool:
    """Whether the two differ only in case, in punctuation, or by a typo within longer words.

    Numbers, Roman numerals and initials tell names apart, so `Stage 1` is not `Stage X`.
    """
    word_parts, choice_parts = (
        re.findall(r"\d+|[^\W\d_]+", name.casefold()) for name in (word, choice)
    )
    if "".join(word_parts) == "".join(choice_parts):
        return True
    for part in set(word_parts) ^ set(choice_parts):
        if len(part) <= 2 or part.isdigit() or re.fullmatch("[ivx]+[abc]?", part):
            return False
    return (
        SequenceMatcher(None, " ".join(word_parts), " ".join(choice_parts)).ratio()
        >= MIN_SIMILARITY
    )
