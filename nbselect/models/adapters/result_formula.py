"""The right side of a statsmodels formula, evaluated on other rows than it was fitted to."""

import ast
from collections.abc import Callable, Sized
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import patsy  # type: ignore[import-untyped]
from patsy.splines import BS  # type: ignore[import-untyped]

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import listing
from nbselect.formula.environment import capture, function_key
from nbselect.formula.functions import row_wise
from nbselect.formula.functions.bases import b_splines
from nbselect.formula.functions.frozen import portable
from nbselect.formula.syntax import Call, Name
from nbselect.models.adapters.result_columns import PlainColumn

Matrix = Callable[[pd.DataFrame], Floats]
_MOST_PROBED = 20


class ResultFormula:
    """It holds its own copies of the fitted columns and of what the formula calls."""

    is_plain = False
    """Whether it is sure to be row-wise."""
    learns = False
    """Whether it holds knots or summaries that can be found again from other rows."""

    def __init__(self, frame: pd.DataFrame, used: Ints, exog: Floats, names: list[str]) -> None:
        self.frame = frame.reset_index(drop=True)
        self._used = used
        self._names = names
        self._sampled = row_wise.sample_of(len(used))
        self._known = np.array(exog[self._sampled], dtype=float)

    def _matrix(self, frame: pd.DataFrame) -> Floats:
        raise NotImplementedError

    def relearned(self, training: Ints) -> Floats:
        """The columns of all the fitted rows, with what they learn taken from `training`."""
        raise NotImplementedError

    def on(self, new: pd.DataFrame) -> Floats:
        if self.is_plain:
            return _guarded(self._matrix, new)
        # Beside fitted rows, which must keep their values, and then in other company.
        joined = pd.concat([self.frame.iloc[self._used[self._sampled]], new], ignore_index=True)
        whole = _guarded(self._matrix, joined)
        known = len(self._known)
        moved = row_wise.differences(whole[:known], self._known) | row_wise.dependence(
            lambda rows: self._matrix(joined.iloc[rows]), whole, whole.T[:_MOST_PROBED]
        )
        if moved.any():
            terms = listing(np.array(self._names)[moved])
            raise NbselectError(f"Cannot evaluate {terms}: {row_wise.NOT_ROW_WISE}")
        return whole[known:]


class PlainFormula(ResultFormula):
    is_plain = True

    def __init__(self, columns: list[PlainColumn], *fitted: Any) -> None:
        super().__init__(*fitted)
        self._columns = columns

    def _matrix(self, frame: pd.DataFrame) -> Floats:
        return np.column_stack([column.on(frame) for column in self._columns])


class FormulaicFormula(ResultFormula):
    def __init__(self, spec: Any, frozen: Callable[[Any], Any], *fitted: Any) -> None:
        super().__init__(*fitted)
        self._spec = spec
        self._context = {}
        for name in {str(variable).partition(".")[0] for variable in spec.variables}:
            found = capture(Name(name, name), Call(name, name, ()))
            if name in found or function_key(name) in found:
                self._context[name] = frozen(found.get(name, found.get(function_key(name))))

    def _matrix(self, frame: pd.DataFrame) -> Floats:
        matrix = self._spec.get_model_matrix(frame, context=self._context, na_action="ignore")
        return np.asarray(matrix[self._names], dtype=float)


class PatsyFormula(ResultFormula):
    def __init__(self, spec: Any, frozen: Callable[[Any], Any], *fitted: Any) -> None:
        super().__init__(*fitted)
        self._spec = spec
        self._terms = [[factor.code for factor in term.factors] for term in spec.terms]
        self._columns = [spec.column_names.index(name) for name in self._names]
        states = [info.state for info in spec.factor_infos.values()]
        self._namespace: dict[str, Any] = {}
        self.is_plain = self._is_unchanged = True
        for factor, state in zip(spec.factor_infos, states, strict=True):
            for node in ast.walk(ast.parse(factor.code, mode="eval")):
                self.is_plain &= self._is_plain(node, state["eval_env"].namespace)
                if isinstance(node, ast.Name) and node.id not in self.frame:
                    value = state["eval_env"].namespace.get(node.id)
                    if value is not getattr(patsy.builtins, node.id, None):
                        self._namespace[node.id] = frozen(value)
        if any(state["transforms"] for state in states) or not self.is_plain:
            self._is_unchanged = self._reproduces(spec)
            self.learns = self._learned is not None

    def __getstate__(self) -> dict[str, Any]:
        """patsy's objects refuse to be pickled, so they are made again where they are needed."""
        kept = {k: v for k, v in vars(self).items() if k not in ("_spec", "_learned")}
        return kept | {"_namespace": portable(self._namespace)}

    def _is_plain(self, node: ast.AST, namespace: Any) -> bool:
        if isinstance(node, ast.Name) and node.id not in self.frame:
            value = namespace.get(node.id)
            return not (isinstance(value, Sized) and len(value) == len(self.frame))
        if isinstance(node, ast.Call):
            first, *attributes = ast.unparse(node.func).split(".")
            function = None if first in self.frame and attributes else namespace.get(first)
            for attribute in attributes:
                function = getattr(function, attribute, None)
            builtin = getattr(patsy.builtins, first, False)
            return function is builtin or isinstance(function, np.ufunc)
        return not isinstance(node, ast.Attribute | ast.Subscript) or (
            isinstance(node.value, ast.Name) and node.value.id not in self.frame
        )

    @cached_property
    def _spec(self) -> Any:
        if not self._is_unchanged:
            raise NbselectError("its data has changed since it was fitted.")
        terms = [patsy.Term(list(map(patsy.EvalFactor, codes))) for codes in self._terms]
        environment = patsy.EvalEnvironment([self._namespace])
        return patsy.incr_dbuilder(
            patsy.ModelDesc([], terms), lambda: iter([self.frame]), environment
        )

    @cached_property
    def _learned(self) -> Any:
        """With its summaries frozen; None if the data or functions have changed since the fit."""
        with suppress(Exception):
            spec = self._learned_from(self.frame)
            return spec if self._is_unchanged and self._reproduces(spec) else None
        return None

    def _reproduces(self, spec: Any) -> bool:
        try:
            matrix = patsy.build_design_matrices([spec], self.frame, return_type="dataframe")[0]
            found = matrix.loc[self._used[self._sampled]].to_numpy()[:, self._columns]
        except Exception:
            return False
        return not row_wise.differences(found, self._known).any()

    def _learned_from(self, frame: pd.DataFrame) -> Any:
        infos = {}
        for factor, info in self._spec.factor_infos.items():
            namespace = {"bs": patsy.stateful_transform(_ExtendedSpline)} | self._namespace
            tree = _Summaries(frame, namespace).visit(ast.parse(factor.code, mode="eval"))
            state = _memorized(ast.unparse(tree), namespace, frame)[1]
            infos[factor] = patsy.FactorInfo(
                factor, info.type, state, info.num_columns, info.categories
            )
        return patsy.DesignInfo(self._spec.column_names, infos, self._spec.term_codings)

    def _built(self, spec: Any, frame: pd.DataFrame) -> Floats:
        keep_rows = patsy.NAAction(NA_types=[])
        matrix = patsy.build_design_matrices([spec], frame, NA_action=keep_rows)[0]
        return np.asarray(matrix)[:, self._columns]

    def _matrix(self, frame: pd.DataFrame) -> Floats:
        return self._built(self._learned or self._spec, frame)

    def relearned(self, training: Ints) -> Floats:
        def matrix(frame: pd.DataFrame) -> Floats:
            return self._built(self._learned_from(frame.iloc[self._used[training]]), used)

        used = self.frame.iloc[self._used]
        return _guarded(matrix, self.frame)


def formula_of(spec: Any, frozen: Callable[[Any], Any], *fitted: Any) -> ResultFormula | None:
    """statsmodels reads formulas with patsy, unless told to use formulaic."""
    if isinstance(spec, list):
        return PlainFormula(spec, *fitted)
    if isinstance(spec, patsy.DesignInfo):
        return PatsyFormula(spec, frozen, *fitted)
    return None if spec is None else FormulaicFormula(spec, frozen, *fitted)


class _ExtendedSpline(BS):  # type: ignore[misc]
    """patsy's `bs`, continued past its boundary knots as R's is."""

    def transform(
        self,
        x: Any,
        df: Any = None,
        knots: Any = None,
        degree: int = 3,
        include_intercept: bool = False,
        lower_bound: Any = None,
        upper_bound: Any = None,
    ) -> Floats:
        return b_splines(self._all_knots, self._degree, include_intercept)(np.ravel(x))


class _Summaries(ast.NodeTransformer):
    """Replace each part that sums up the rows, as `x.mean()` does, by a name for its value."""

    def __init__(self, frame: pd.DataFrame, namespace: dict[str, Any]) -> None:
        self._frame = frame
        self._namespace = namespace

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Call | ast.Subscript | ast.Attribute):
            try:
                factor, state = _memorized(ast.unparse(node), self._namespace, self._frame)
                value = factor.eval(state, self._frame)
            except patsy.PatsyError:  # It uses a variable of a lambda around it.
                value = None
            is_short = isinstance(value, np.ndarray) and value.shape[:1] != (len(self._frame),)
            if is_short or np.isscalar(value) or isinstance(value, pd.Timestamp | pd.Timedelta):
                name = f"_summary{len(self._namespace)}"
                self._namespace[name] = value
                return ast.Name(name, ast.Load())
        return self.generic_visit(node)


def _memorized(code: str, namespace: dict[str, Any], frame: pd.DataFrame) -> tuple[Any, Any]:
    factor = patsy.EvalFactor(code)
    state: dict[str, Any] = {}
    for step in range(factor.memorize_passes_needed(state, patsy.EvalEnvironment([namespace]))):
        factor.memorize_chunk(state, step, frame)
        factor.memorize_finish(state, step)
    return factor, state


def _guarded(matrix: Matrix, frame: pd.DataFrame) -> Floats:
    try:
        return matrix(frame)
    except Exception as error:
        raise NbselectError(f"statsmodels' formula cannot read these rows: {error}") from error
