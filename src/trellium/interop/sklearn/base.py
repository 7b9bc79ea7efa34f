"""What both estimators share: scikit-learn as an optional extra, and `fit`'s options as theirs."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from trellium.data.batch import unmasked
from trellium.data.frames import is_frame
from trellium.errors import TrelliumError
from trellium.learning.constraints import Prior
from trellium.learning.structure import FamilyChoice
from trellium.model.hmm import HMM
from trellium.vocabulary import Name

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, DensityMixin
    from sklearn.utils import validation
    from sklearn.utils.validation import validate_data  # which came in 1.6
except ImportError:
    if not TYPE_CHECKING:

        def _refuse(cls, *_, **__):
            raise TrelliumError(
                f"{cls.__name__} needs scikit-learn 1.6 or later, from trellium[sklearn]: "
                'in Trellium\'s source folder, run pip install ".[sklearn]"'
            )

        BaseEstimator = type("BaseEstimator", (), {"__new__": _refuse})
        ClassifierMixin = DensityMixin = type("Mixin", (), {})
        validation = None

__all__ = ["ClassifierMixin", "DensityMixin", "Estimator", "RandomState", "States", "validation"]

States = int | Iterable[Name] | HMM
RandomState = int | np.random.RandomState | np.random.Generator | None


def seed_of(random_state: RandomState) -> int | None:
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4))
    return random_state


def _is_container(cell: object) -> bool:
    return isinstance(cell, Iterable) and not isinstance(cell, str)


class Estimator(BaseEstimator):  # type: ignore[misc]
    """An estimator whose parameters are the options of `fit`, in its signature or not."""

    def __init__(
        self,
        states: States,
        family: FamilyChoice | None,
        starts: int,
        left_to_right: bool,
        prior: Prior,
        random_state: RandomState,
        options: dict[str, Any],
    ) -> None:
        self.states = states
        self.family = family
        self.starts = starts
        self.left_to_right = left_to_right
        self.prior = prior
        self.random_state = random_state
        self._options = options

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments of the constructor, and any other options that were given."""
        return {**super().get_params(deep), **self._options}

    def set_params(self, **params: Any) -> Self:
        """Set any options of `fit`. One that does not exist is refused by `fit`."""
        named = super().get_params(deep=False)
        self._options = self._options | {n: v for n, v in params.items() if n not in named}
        super().set_params(**{n: v for n, v in params.items() if n in named})
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        return tags

    def _fit_options(self) -> dict[str, Any]:
        options = self.get_params(deep=False)
        if names := options.keys() & {"labels", "weights", "checkpoint", "lengths"}:
            raise TrelliumError(
                f"{min(names)} belongs to one data set, so it cannot be a parameter"
            )
        return {"seed": seed_of(options.pop("random_state")), "progress": False, **options}

    def _forget_columns(self) -> None:
        for name in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)

    def _checked(self, X: Any, *, training: bool, keep_frame: bool, **checks: Any) -> Any:
        """A 2-D array or a frame, which must have the columns of any that was trained on."""
        if keep_frame and is_frame(X):
            table = X
        else:
            plain = unmasked(X) if isinstance(X, np.ma.MaskedArray) else X
            table = validation.check_array(
                plain, dtype=None, ensure_all_finite=False, estimator=self, **checks
            )
            for cell in filter(_is_container, table[0]):
                cause = "each cell of the argument must be a string or a number"
                raise TypeError(f"{cause}, not a {type(cell).__name__}; give sequences as a list")
        if training or hasattr(self, "n_features_in_"):
            validate_data(self, X if is_frame(X) else table, reset=training, skip_check_array=True)
        return table
