"""Turn a study's formula and contrasts into comparisons of one coefficient each."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pandas as pd
from formulaic import Formula
from formulaic.errors import FormulaicError
from scipy import linalg

from peakdriver.config.studies import LibraryRow, StudyEntry
from peakdriver.errors import InputError, suggest_name
from peakdriver.io.tables import find_column, is_missing, parse_numbers
from peakdriver.studies.design import OTHER, REFERENCE, TREATED, Comparison, Design

# A column, which may be quoted in backticks, and marked as a factor by C() or factor().
_COLUMN_PATTERN = re.compile(
    r"((?:C|(?:as\.)?factor)\(\s*)?(?:`([^`]+)`|([^\W\d][\w.]*))(?(1)\s*\))"
)
# formulaic evaluates Python, so it only gets placeholders and these operators.
_SAFE_FORMULA = re.compile(r"(?:x\d+|[+*:/()\s]|(?<![\w])1(?![\w]))+")
# With more levels, an any-level test compares each with the first, and not all pairs.
_MAX_LEVELS_FOR_ALL_PAIRS = 5
# Singular values below this are zero, for columns of unit scale.
_RANK_TOLERANCE = 1e-8


@dataclass(frozen=True)
class StudyDesign:
    """A parsed formula, with the columns that it uses.

    Attributes:
        formula: The formula, with `x0`, `x1`, … for the columns of `table`.
        table: Those columns as text, indexed by library.
        declared_factors: The columns that the formula marks as factors.
        source: The file or function that errors name.
    """

    formula: Formula
    table: pd.DataFrame
    declared_factors: frozenset[str]
    source: object

    def build_comparisons(self, terms: Sequence[str]) -> list[Comparison]:
        """Build the comparisons of one contrast.

        Args:
            terms: `[column]`, `[a:b]`, or `[column, treated, reference]`, which may be followed by
                another column and one level (within it) or two (the difference between them).

        Returns:
            One comparison, or those between the pairs of levels of an any-level test.

        Raises:
            InputError: A column or level is unknown, or the design cannot estimate the contrast.
        """
        if len(terms) == 1:
            return self._compare_any_level(terms[0])
        if len(terms) not in (3, 5, 6):
            hint = "Write [column, treated level, reference level], or [column]"
            raise InputError(self.source, f"[{', '.join(terms)}] is not a contrast", hint)
        factors = [self._find_levels(*part) for part in (terms[:3], terms[3:]) if part]
        return [self._compare_levels(factors)]

    def encode_columns(self, factor_names: Sequence[str] = (), slope: str = "") -> pd.DataFrame:
        """Return `table` with factors as categories, and numbers scaled to a variance of ¼.

        A column of numbers is a factor if it is declared as one, is in `factor_names`, or numbers
        groups as 1, 2, 3, … and is not the `slope` that is tested.
        """
        columns = {}
        for name in self.table:
            text, numbers = self.table[name], parse_numbers(self.table[name])
            is_factor = name in {*self.declared_factors, *factor_names} or numbers.isna().any()
            if is_factor or (name != slope and _is_group_numbering(numbers)):
                columns[name] = text.astype(pd.CategoricalDtype(text.unique()))
            else:
                columns[name] = (numbers - numbers.mean()) / (2 * numbers.std(ddof=0))
        return pd.DataFrame(columns, self.table.index)

    def build_matrix(self, encoded: pd.DataFrame) -> np.ndarray:
        """Return the libraries × coefficients matrix for columns from `encode_columns`."""
        data = encoded.set_axis([f"x{index}" for index in range(encoded.shape[1])], axis=1)
        return np.asarray(self.formula.get_model_matrix(data, context={}), float)

    def validate_rank(self, encoded: pd.DataFrame) -> None:
        """Raise `InputError`, naming the columns, if the design of `encoded` is confounded."""
        data = encoded.set_axis([f"x{index}" for index in range(encoded.shape[1])], axis=1)
        model_matrix = self.formula.get_model_matrix(data, context={})
        null_space = linalg.null_space(np.asarray(model_matrix, float), _RANK_TOLERANCE)
        if not null_space.size:
            return
        term_names = [
            re.sub(r"x(\d+)", lambda match: encoded.columns[int(match[1])], str(term))
            for term, indexes in model_matrix.model_spec.term_indices.items()
            if str(term) != "1" and np.abs(null_space[indexes]).max(initial=0) > _RANK_TOLERANCE
        ]
        raise InputError(
            self.source,
            f"the design is confounded: the effects of {' and '.join(term_names)} cannot be "
            "separated with these libraries",
            "Remove a term from the design, or add libraries in the missing combinations",
        )

    def _find_column(self, name: str) -> str:
        if column := find_column(self.table, name.strip()):
            return column
        cause = f"a contrast names the column {name!r}, which is not in the design"
        hint = suggest_name(name, list(self.table)) if self.table.size else "Add it to the design"
        raise InputError(self.source, cause, hint)

    def _find_levels(self, name: str, *levels: str) -> tuple[str, ...]:
        column = self._find_column(name)
        known_levels = self.table[column].unique().tolist()
        for level in levels:
            if level not in known_levels:
                cause = f"a contrast names the level {level!r}, which {column} does not have"
                raise InputError(self.source, cause, suggest_name(level, known_levels))
        if len(set(levels)) < len(levels):
            cause = f"a contrast compares {column} {levels[0]} with itself"
            raise InputError(self.source, cause, "Name two different levels")
        return column, *levels

    def _compare_any_level(self, term: str) -> list[Comparison]:
        columns = [self._find_column(name) for name in term.split(":")]
        encoded = self.encode_columns(slope=columns[0])
        if len(columns) == 1 and encoded[columns[0]].dtype == float:
            return [self._compare_slope(columns[0], encoded)]
        if (self.encode_columns()[columns].dtypes != "category").any() or len(columns) > 2:
            cause = f"the contrast [{term}] is not an interaction of two factors"
            raise InputError(self.source, cause, "Mark a numeric column as C(column) in the design")
        pairs = []
        for column in columns:
            levels = self.table[column].unique().tolist()
            has_all_pairs = len(levels) <= _MAX_LEVELS_FOR_ALL_PAIRS
            pairs.append(
                [
                    (column, treated, reference)
                    for reference, treated in combinations(levels, 2)
                    if has_all_pairs or reference == levels[0]
                ]
            )
        return [self._compare_levels(factors) for factors in product(*pairs)]

    def _compare_slope(self, column: str, encoded: pd.DataFrame) -> Comparison:
        values = encoded[column].to_numpy()
        difference = self.build_matrix(encoded.assign(**{column: values + 1}))
        contrast = (difference - self.build_matrix(encoded)).mean(axis=0)
        design, blocks = self._reparametrise_design(encoded, contrast, values, [column])
        span = 2 * parse_numbers(self.table[column]).std(ddof=0)
        groups = np.where(values > 0, TREATED, REFERENCE)
        return Comparison(design, groups, blocks, f"slope of {column}", span)

    def _compare_levels(self, factors: Sequence[tuple[str, ...]]) -> Comparison:
        """Each of `factors` is a column with two levels to subtract, or with one to stay within."""
        columns = [factor[0] for factor in factors]
        encoded = self.encode_columns(columns)
        contrast, library_weights = np.zeros(1), np.zeros(len(encoded))
        # The effect is the difference in the linear predictor, averaged over the other columns.
        for cell in product(*(zip((1, -1), factor[1:], strict=False) for factor in factors)):
            signs, levels = zip(*cell, strict=True)
            counterfactual = assign_levels(encoded, dict(zip(columns, levels, strict=True)))
            contrast = contrast + np.prod(signs) * self.build_matrix(counterfactual).mean(axis=0)
            library_weights += np.prod(signs) * (self.table[columns] == list(levels)).all(axis=1)
        label = ", in ".join(" vs ".join(factor[1:]) for factor in factors)
        if np.abs(contrast).max() < _RANK_TOLERANCE or len(set(library_weights) - {0}) < 2:
            cause = f"the design cannot estimate the contrast {label}"
            hint = f"It needs libraries of each combination, and the term {' * '.join(columns)}"
            raise InputError(self.source, cause, hint)
        design, blocks = self._reparametrise_design(encoded, contrast, library_weights, columns)
        groups = np.select([library_weights > 0, library_weights < 0], [TREATED, REFERENCE], OTHER)
        return Comparison(design, groups, blocks, label)

    def _reparametrise_design(
        self, encoded: pd.DataFrame, contrast: np.ndarray, values: np.ndarray, tested: Sequence[str]
    ) -> tuple[Design, list[str]]:
        """Return an equivalent design whose last coefficient is `contrast`, and its blocks.

        The tested term is `values`, projected on the model and scaled. The blocks are the levels of
        the largest factor that the null model spans, other than the `tested` columns.
        """
        self.validate_rank(encoded)
        matrix = self.build_matrix(encoded)
        coefficients = np.linalg.lstsq(matrix, values)[0]
        tested_term = matrix @ coefficients / (contrast @ coefficients)
        null_model = linalg.orth(matrix @ linalg.null_space(contrast[None]))
        blocks, block_indexes = [], np.zeros(len(matrix), np.int64)
        for name in encoded.select_dtypes("category").columns.difference(tested, sort=False):
            indexes = encoded[name].cat.codes.to_numpy(np.int64)
            indicators = np.eye(indexes.max() + 1)[indexes]
            is_spanned = np.allclose(null_model @ (null_model.T @ indicators), indicators)
            if is_spanned and indexes.max() > block_indexes.max():
                blocks, block_indexes = self.table[name].tolist(), indexes
        indicators = np.eye(block_indexes.max() + 1)[block_indexes]
        within_blocks = null_model @ linalg.null_space(indicators.T @ null_model, _RANK_TOLERANCE)
        # Scaled like a ±½ term, for which the model's priors are set.
        covariates = np.column_stack([within_blocks * np.sqrt(len(matrix)) / 2, tested_term])
        return Design(covariates, block_indexes), blocks


def assign_levels(encoded: pd.DataFrame, levels: Mapping[str, str]) -> pd.DataFrame:
    """Return a copy of `encoded` in which every library has the `levels` of these factors."""
    dtypes = encoded.dtypes
    return encoded.assign(
        **{name: pd.Series(level, encoded.index, dtypes[name]) for name, level in levels.items()}
    )


def _is_group_numbering(numbers: pd.Series) -> bool:
    """Whether `numbers` are consecutive integers from 0 or 1, with replicated values."""
    levels = np.sort(numbers.unique())
    is_consecutive = levels[0] in (0, 1) and (np.diff(levels) == 1).all()
    return bool(is_consecutive and 2 * len(levels) <= len(numbers))


def parse_design(formula: str, libraries: Mapping[str, LibraryRow], source: object) -> StudyDesign:
    """Parse and validate a study's `design`.

    Args:
        formula: Columns joined by `+`, `*`, `:` or `/`, after an optional `~`.
        libraries: The study's libraries by name.
        source: The file or function that errors name.

    Returns:
        The design.

    Raises:
        InputError: The formula is invalid or confounded, or a column is unknown, has a blank cell
            or is constant.
    """
    table = pd.DataFrame([row.metadata for row in libraries.values()], list(libraries), dtype="str")
    columns, factors = list[str](), set[str]()

    def replace_column(match: re.Match[str]) -> str:
        name = match[2] or match[3]
        if not (column := find_column(table, name)):
            cause = f"the design names {name!r}, which is not a column of the libraries"
            hint = suggest_name(name, list(table)) if table.size else "Add it, or set design: ~ 1"
            raise InputError(source, cause, hint)
        if column not in columns:
            columns.append(column)
        if match[1]:
            factors.add(column)
        return f"x{columns.index(column)}"

    text = _COLUMN_PATTERN.sub(replace_column, formula.strip().removeprefix("~"))
    syntax_error = InputError(
        source,
        f"the design {formula!r} is not a formula",
        "Join column names with +, * or :, as in ~ batch + condition",
    )
    if not _SAFE_FORMULA.fullmatch(text) or re.search(r"[\w)]\s*\(", text):
        raise syntax_error
    try:
        design = StudyDesign(Formula(text), table[columns], frozenset(factors), source)
    except FormulaicError:
        raise syntax_error from None
    for column in columns:
        if (is_blank := is_missing(table[column])).any():
            raise InputError(source, f"{column} is blank for {is_blank.idxmax()}", "Fill it in")
        if table[column].nunique() < 2 or parse_numbers(table[column]).std(skipna=False) == 0:
            cause = f"{column} is {table[column].iloc[0]} for every library"
            raise InputError(source, cause, "Remove it from the design")
    design.validate_rank(design.encode_columns(slope=columns[-1] if columns else ""))
    return design


def check_design(study: StudyEntry, libraries: Mapping[str, LibraryRow]) -> Iterator[InputError]:
    """Yield every error in the design and the contrasts of `study`, given its `libraries`."""
    try:
        design = parse_design(study.design, libraries, study.libraries)
    except InputError as error:
        yield error
        return
    for terms in study.contrasts.values():
        try:
            design.build_comparisons(terms)
        except InputError as error:
            yield error
