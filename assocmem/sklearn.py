"""A scikit-learn transformer that repairs the rows of a table."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

try:
    from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError:
    raise ImportError(
        'assocmem.sklearn needs scikit-learn: pip install "assocmem[sklearn]"'
    ) from None

from .cues import column_order, names_of, without_times
from .errors import NoStructureError
from .inputs import without_infinity
from .learning.constraints import learn


class Repair(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fills missing cells and corrects wrong ones, by recall from a memory of the training rows.

    Columns of a DataFrame are matched by label, and come back in the order of the training table.
    Columns of dates and times pass through; with any, the output is always a DataFrame.

    Parameters
    ----------
    rank : int or None
        The number of components to keep, as in `assocmem.learn`.
    fill_only : bool
        Whether to change only cells that are missing or infinite.
    seed : int
        Fixes everything random in learning.

    Attributes
    ----------
    memory_ : Memory or None
        Its `recall` also says which rows to trust. None, with a warning, if the columns say
        nothing about each other; missing cells then get their column's mean.

    Examples
    --------
    >>> import numpy as np
    >>> from assocmem.sklearn import Repair
    >>> table = np.random.default_rng(0).normal(size=(50, 1)) * [1, 2, 3, 4]
    >>> Repair().fit(table).transform([[1, 2, np.nan, 4]]).round(6)
    array([[1., 2., 3., 4.]])
    """

    def __init__(self, rank: int | None = None, fill_only: bool = False, seed: int = 0) -> None:
        self.rank, self.fill_only, self.seed = rank, fill_only, seed

    def fit(self, X: Any, y: Any = None) -> Repair:
        """Learn a memory from the rows of a table.

        Parameters
        ----------
        X : (count, n) array or DataFrame
            It may have missing cells and gross errors.
        y
            Ignored.

        Returns
        -------
        Repair
            This one.
        """
        self._columns = names_of(X)
        rows, labels = self._numbers(X, reset=True), names_of(without_times(X)[0])
        self.memory_ = None
        try:
            if (
                rows.shape[1] > 1
                and (memory := learn(rows, self.rank, labels=labels, seed=self.seed)).generalises
            ):
                self.memory_ = memory
        except NoStructureError:
            pass
        if self.memory_ is None:
            warnings.warn(
                "these columns do not predict each other, so Repair only fills in their means",
                stacklevel=2,
            )
            self._means = np.ma.masked_invalid(rows).mean(axis=0).filled(0.0)
        return self

    def transform(self, X: Any) -> Any:
        """Repair the rows of a table. One that is not `ok` comes back as the best estimate.

        Parameters
        ----------
        X : (count, n) array or DataFrame
            NaN marks a missing cell.

        Returns
        -------
        (count, n) array or DataFrame
        """
        check_is_fitted(self)
        if order := column_order(names_of(X), self._columns):
            X = X.iloc[:, order]
        rows = self._numbers(X, reset=False)
        if self.memory_ is None:
            repaired = np.where(np.isnan(without_infinity(rows)), self._means, rows)
        else:
            repaired = self.memory_.recall(rows, fill_only=self.fill_only).message.copy()
        numbers, times = without_times(X)
        if not times:
            return repaired
        table = type(X)(repaired, index=X.index, columns=numbers.columns)
        for place in times:
            table.insert(place, X.columns[place], X.iloc[:, place], allow_duplicates=True)
        return table

    def _numbers(self, X: Any, reset: bool) -> Any:
        numbers, times = without_times(X)
        if times:
            X = validate_data(self, X, reset=reset, skip_check_array=True)
            return numbers.to_numpy(float, na_value=np.nan)
        return validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=False)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The labels of the training table, even if they are not text.

        Parameters
        ----------
        input_features : list of str, optional
            The names to use if that table had none.

        Returns
        -------
        (n,) array
        """
        names = super().get_feature_names_out(input_features)
        is_own = input_features is None and self._columns is not None
        return np.fromiter(self._columns, object) if is_own else names  # type: ignore[arg-type]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
