"""`HMMClassifier`: a hidden Markov model for each class of sequences, and Bayes' rule."""

from typing import Any, Self

import numpy as np

from trellium.arrays import Array, Floats
from trellium.data.batch import Batch, NamedBatch
from trellium.data.frames import is_series
from trellium.data.symbols import sorted_names
from trellium.data.table import Table, as_table
from trellium.errors import TrelliumError
from trellium.interop.sklearn.base import (
    ClassifierMixin,
    Estimator,
    RandomState,
    States,
    validation,
)
from trellium.learning.constraints import Prior
from trellium.learning.many import fit_each
from trellium.learning.notes import warn_of, without_warnings
from trellium.learning.result import Fit
from trellium.learning.structure import FamilyChoice
from trellium.model.hmm import HMM
from trellium.vocabulary import Vocabulary


class HMMClassifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """A classifier of whole sequences for scikit-learn, with a model for each class.

    states, family, left_to_right, options: as for `fit`. All can be tuned.
    starts: as for `fit`, but fewer, since the very best peak seldom classifies better.
    prior: as for `fit`. The default adds a tenth to each count, so that a symbol or a step that a
        class never showed in training does not rule that class out.
    random_state: `fit`'s seed.

    X is a batch: a list of arrays, frames, lists or strings of any lengths, or an array with a
    sequence to each row. y has each one's class.

    After `fit`, `models_`, `results_` and `class_prior_` have the `HMM`, the `Fit` and the share
    of each of the `classes_`.
    """

    def __init__(
        self,
        states: States = 5,
        family: FamilyChoice | None = None,
        *,
        starts: int = 8,
        left_to_right: bool = False,
        prior: Prior = 1.1,
        random_state: RandomState = 0,
        **options: Any,
    ) -> None:
        super().__init__(states, family, starts, left_to_right, prior, random_state, options)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on tables whose columns are no steps of time
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train a model for each class. A weight is how many times a sequence counts."""
        options = self._fit_options()
        self._forget_columns()
        table = self._read(X, sample_weight, training=True)
        y = _checked_classes(y, len(table))
        weights = table.sequence_weights(len(table))
        weights = np.ones(len(table)) if weights is None else weights
        if not weights.any():
            raise TrelliumError("the weights are all zero")
        classes = np.unique(y[weights > 0])

        # Each class is shown all the data, so that all have the same family, symbols and levels.
        own_weights = [weights * (y == name) for name in classes]
        with without_warnings():
            outcomes = fit_each([table] * len(classes), weights=own_weights, **options)
        results: list[Fit] = []
        notes = []
        for name, outcome in zip(classes.tolist(), outcomes, strict=True):
            if isinstance(outcome, TrelliumError):
                raise TrelliumError(f"class {name!r}: {outcome}") from outcome
            results.append(outcome)
            notes += [f"class {name!r}: {note}" for note in outcome.notes]
        warn_of(notes)

        self.classes_ = classes
        self.class_prior_ = np.sum(own_weights, axis=1) / weights.sum()
        self.results_ = results
        self.models_ = [result.model for result in results]
        return self

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """Log P(the sequence and the class), with a column for each of the `classes_`."""
        validation.check_is_fitted(self, "models_")
        batch = _without_new_symbols(self._read(X), self.models_[0])
        scores = np.column_stack([model.score(batch) for model in self.models_])
        return np.asarray(scores + np.log(self.class_prior_))

    def predict_log_proba(self, X: Any) -> Floats:
        """Log P(the class | the sequence)."""
        joint = self.predict_joint_log_proba(X)
        best = joint.max(axis=1, keepdims=True)
        if np.isneginf(best).any():
            raise TrelliumError(
                f"sequence {np.isneginf(best).argmax()} is impossible in every class"
            )
        joint -= best
        return np.asarray(joint - np.log(np.exp(joint).sum(axis=1, keepdims=True)))

    def predict_proba(self, X: Any) -> Floats:
        """P(the class | the sequence)."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> Array:
        """The likeliest class of each sequence."""
        likeliest = self.predict_log_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def _read(self, X: Any, weights: Any = None, training: bool = False) -> Table:
        if is_series(X):
            X = list(X)
        elif _is_grid(X):
            # A lone column is more likely one sequence than many of one step.
            least = 2 if training else 1
            X = self._checked(X, training=training, keep_frame=False, ensure_min_features=least)
            X = X[:, :, None]
        elif training and _is_grid_of_lists(X):
            self.n_features_in_ = len(X[0])
        if weights is not None:
            weights = validation.column_or_1d(weights)
        return as_table(X, weights=weights, for_training=training)


def _is_grid(X: Any) -> bool:
    """Whether this is one of scikit-learn's own tables, whose rows are sequences here."""
    if isinstance(X, np.ndarray):
        return X.ndim == 2 or (X.ndim == 1 and X.dtype.kind not in "OU")
    return not isinstance(X, Batch) and (hasattr(X, "shape") or hasattr(X, "__array__"))


def _is_grid_of_lists(X: Any) -> bool:
    if not (isinstance(X, list) and set(map(type, X)) == {list}):
        return False
    return len(set(map(len, X))) == 1 and all(map(np.isscalar, X[0]))


def _checked_classes(y: Any, count: int) -> Array:
    from sklearn.utils.multiclass import check_classification_targets

    if y is None:
        raise TrelliumError("HMMClassifier requires y to be passed, but the target y is None")
    classes: Array = validation.column_or_1d(y, warn=True)
    validation.assert_all_finite(classes, input_name="y")
    check_classification_targets(classes)
    if len(classes) != count:
        raise TrelliumError(f"y has {len(classes):,} classes for {count:,} sequences")
    return classes


def _without_new_symbols(table: Table, model: HMM) -> Table:
    """A symbol that no class showed in training speaks for none of them, so it becomes missing."""
    known = model.emissions.observation_space.vocabulary
    if known is None or model.width > 1:
        return table
    found = sorted_names(table.distinct(model.columns))
    new = [name for name, own in zip(found, known.ids(found), strict=True) if own < 0]
    if not new or len(new) == len(found):  # data of another kind altogether is refused
        return table
    names = [*known.names, *new]
    ids = table.symbol_ids(Vocabulary(names, len(names), "symbol"), model.columns)
    return as_table(NamedBatch(np.minimum(ids.values, len(known)), ids.offsets, known))
