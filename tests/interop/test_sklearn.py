"""The estimators against scikit-learn's checks, hmmlearn, and the library's own calls."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from trellium import (
    HMM,
    Categorical,
    Gaussian,
    HMMClassifier,
    HMMEstimator,
    TrainingWarning,
    TrelliumError,
    fit,
    read_sequences,
    to_hmmlearn,
)

LENGTHS = [40, 25, 60, 35, 50, 30]
IDS = np.repeat(np.arange(6), LENGTHS)


def drawn(stay, lengths, seed, start=(0.5, 0.5)):
    levels = Gaussian([[0.0, 1.0], [3.0, -1.0]], np.ones((2, 2)))
    model = HMM(start, [[stay, 1 - stay], [1 - stay, stay]], levels)
    return list(model.sample(len(lengths), lengths, seed=seed).observations)


# All begin in one state, so a model of the rows as one sequence is plainly another.
SEQUENCES = drawn(0.9, LENGTHS, 0, start=(1, 0))
ROWS = np.vstack(SEQUENCES)


@pytest.fixture(scope="module")
def model():
    return fit(SEQUENCES, 2).model


@pytest.fixture(scope="module")
def two_classes():
    """They emit the same values equally often, and differ in order alone."""
    steady, restless = drawn(0.95, range(30, 54), 1), drawn(0.4, range(30, 42), 2)
    return steady + restless, np.repeat(["steady", "restless"], [24, 12])


def not_applicable(estimator):
    if isinstance(estimator, HMMEstimator):
        checks = "check_methods_sample_order_invariance", "check_methods_subset_invariance"
        return dict.fromkeys(checks, "a row's state depends on its neighbours")
    if estimator.states > 1:
        return {"check_sample_weight_equivalence_on_dense_data": "starts are drawn from the rows"}
    return {}


@pytest.mark.filterwarnings("ignore::trellium.TrainingWarning")
@parametrize_with_checks(
    [
        HMMEstimator(2, "gaussian", starts=1, max_iterations=3),
        HMMClassifier(1, "gaussian", starts=1),
        HMMClassifier(2, "gaussian", starts=1, max_iterations=3),
    ],
    expected_failed_checks=not_applicable,
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("rows", [ROWS, ROWS.tolist(), pd.DataFrame(ROWS), pl.DataFrame(ROWS)])
def test_calls_written_for_hmmlearn_give_its_results(rows, model):
    ours, theirs = HMMEstimator().fit(rows, LENGTHS), to_hmmlearn(model)
    assert ours.score(rows, LENGTHS) == pytest.approx(theirs.score(ROWS, LENGTHS))
    assert ours.score(rows, lengths=iter(LENGTHS)) == ours.score(rows, LENGTHS)
    assert ours.score(rows) == pytest.approx(theirs.score(ROWS))
    assert np.array_equal(ours.predict(rows, LENGTHS), theirs.predict(ROWS, LENGTHS))
    assert np.allclose(ours.predict_proba(rows, LENGTHS), theirs.predict_proba(ROWS, LENGTHS))
    assert np.array_equal(clone(ours).fit_predict(rows, LENGTHS), ours.predict(rows, LENGTHS))


def test_a_true_y_is_ignored():
    y = np.tile([0, 1, 2], len(ROWS) // 3)  # which adds up to the number of rows, as lengths do
    assert HMMEstimator().fit(ROWS, y).score(ROWS, y) == HMMEstimator().fit(ROWS).score(ROWS)


def test_a_list_of_sequences_gets_a_list_of_results(model):
    estimator = HMMEstimator().fit(SEQUENCES)
    assert all(map(np.array_equal, estimator.predict(SEQUENCES), model.decode(SEQUENCES)))
    assert list(map(len, estimator.predict_proba(pd.Series(SEQUENCES)))) == LENGTHS
    assert estimator.score(ROWS, LENGTHS) == pytest.approx(model.score(SEQUENCES).sum())


def test_flat_lists_are_rows_or_sequences_as_the_model_needs():
    first, second = ROWS[:50, 0], ROWS[50:100, 0]
    single = HMMEstimator().fit([first, second])
    assert single.score([first, second]) == single.score(ROWS[:100, :1].tolist(), [50, 50])
    assert len(single.predict([[0.1, 3.0]] * 5)) == 5
    assert HMMEstimator().fit(SEQUENCES).predict([[0.1, 3.0]] * 5).shape == (5,)


@pytest.mark.parametrize("kind", ["array", "pandas", "index", "polars"])
def test_a_sequence_column_may_interleave_its_rows(kind, model):
    order = np.concatenate(list(map(np.arange, LENGTHS))).argsort(kind="stable")
    columns = {"a": ROWS[order, 0], "id": IDS[order], "b": ROWS[order, 1]}
    table, column = {
        "array": (np.column_stack(list(columns.values())), 1),
        "pandas": (pd.DataFrame(columns), "id"),
        "index": (pd.DataFrame(columns).set_index("id"), "id"),
        "polars": (pl.DataFrame(columns), "id"),
    }[kind]
    estimator = HMMEstimator(sequence_column=column).fit(table)
    assert np.allclose(estimator.predict_proba(table), model.posteriors(SEQUENCES).values[order])


def test_results_follow_rows_that_are_newest_first():
    frame = pd.DataFrame(ROWS, pd.date_range("2020-01-01", periods=len(ROWS)), ["a", "b"])
    estimator = HMMEstimator(["low", "high"]).fit(frame[::-1])
    expected = fit([ROWS], ["low", "high"]).model.decode([ROWS])[0]
    assert np.array_equal(estimator.predict(frame[::-1]), expected[::-1])


def test_cross_validation_keeps_sequences_whole():
    expected = [
        fit([SEQUENCES[i] for i in train], 2).model.score([SEQUENCES[i] for i in test]).sum()
        for train, test in KFold(3).split(SEQUENCES)
    ]
    assert cross_val_score(HMMEstimator(), SEQUENCES, cv=3) == pytest.approx(expected)
    frame = pd.DataFrame({"a": ROWS[:, 0], "b": ROWS[:, 1], "id": IDS})
    kept = make_column_transformer(("passthrough", ["id", "b", "a"]))
    steps = make_pipeline(kept, HMMEstimator(sequence_column=0))
    found = cross_val_score(steps, frame, groups=IDS // 2, cv=GroupKFold(3))
    assert sorted(found) == pytest.approx(sorted(expected), abs=0.05)


@pytest.mark.parametrize("routing", [False, True])
def test_lengths_pass_through_a_pipeline_and_are_refused_by_a_search(routing):
    scaled = StandardScaler().fit_transform(ROWS)
    expected = HMMEstimator().fit(scaled, LENGTHS).predict_proba(scaled, LENGTHS)
    with sklearn.config_context(enable_metadata_routing=routing):
        steps = make_pipeline(StandardScaler(), HMMEstimator())
        steps.fit(ROWS, **{"lengths" if routing else "hmmestimator__lengths": LENGTHS})
        assert np.allclose(steps.predict_proba(ROWS, lengths=LENGTHS), expected)
        assert np.allclose(steps.fit(ROWS, LENGTHS).predict_proba(ROWS, lengths=LENGTHS), expected)
        with pytest.raises(ValueError, match="Cross-validation cannot split lengths"):
            GridSearchCV(HMMEstimator(), {"states": [1, 2]}).fit(ROWS, lengths=LENGTHS)


def test_any_option_of_fit_is_tuned_cloned_and_pickled():
    grid = {"states": [1, 2], "full": [False, True]}
    search = GridSearchCV(HMMEstimator(starts=2, stationary=True), grid, cv=2).fit(SEQUENCES)
    assert search.best_params_["states"] == 2
    assert len(set(search.cv_results_["mean_test_score"])) == 4
    best = pickle.loads(pickle.dumps(search.best_estimator_))
    direct = fit(SEQUENCES, starts=2, stationary=True, **search.best_params_)
    assert best.score(SEQUENCES) == pytest.approx(direct.log_likelihood)
    assert best.result_.bic == direct.bic
    assert "stationary=True" in repr(clone(best))


def test_samples_are_rows_that_the_estimator_takes():
    words = [["sun"], ["sun"], ["rain"], ["fog"], ["rain"], ["sun"]] * 5
    for rows, width in (ROWS, 2), (words, 1):
        estimator = HMMEstimator(starts=2).fit(rows)
        sample, states = estimator.sample(20)
        assert (sample.shape, states.shape) == ((20, width), (20,))
        assert np.isfinite(estimator.score(sample))
        assert np.array_equal(sample, estimator.sample(20)[0])
        assert not np.array_equal(sample, estimator.sample(20, np.random.RandomState(1))[0])


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({}, [ROWS.tolist()], "240 rows or 240 sequences"),
        ({}, [ROWS, [100, 100]], "add up to 200, but X has 240 rows"),
        ({}, [SEQUENCES, None, LENGTHS], "takes no lengths"),
        ({}, [ROWS.round().astype(int)], "give the family"),
        ({"sequence_column": 0}, [ROWS, LENGTHS], "not both"),
        ({"sequence_column": "id"}, [ROWS], "no column 'id'"),
        ({"sequence_column": 0}, [np.array([[1, 0.5], [np.nan, 0.2]])], "row 1 has no"),
        ({"weights": [1]}, [ROWS], "one data set"),
        ({"ful": True}, [ROWS], "ful"),
    ],
)
def test_the_estimator_refuses(options, arguments, message):
    with pytest.raises(TrelliumError, match=message):
        HMMEstimator(**options).fit(*arguments)


def test_class_probabilities_are_bayes_rule_on_separate_fits(two_classes):
    X, y = two_classes
    classifier = HMMClassifier(2, prior=None, tolerance=1e-9).fit(X, y)
    short = [each[:6] for each in X]
    joint = [
        share * np.exp(fit(own, 2, tolerance=1e-9).model.score(short))
        for share, own in ((1 / 3, X[24:]), (2 / 3, X[:24]))
    ]
    expected = np.transpose(joint / np.sum(joint, axis=0))
    assert classifier.predict_proba(short) == pytest.approx(expected, abs=1e-3)
    assert classifier.score(X, y) > 0.9


def test_every_form_of_sequences_is_classified_alike(two_classes):
    X, y = np.array([each[:30] for each in two_classes[0]]), two_classes[1]
    X[3, 5] = np.nan
    frames = [pd.DataFrame(each, columns=["a", "b"]) for each in X]
    long = pd.concat(frames, keys=range(len(X)), names=["id"]).reset_index("id")
    expected = HMMClassifier(2, starts=1).fit(X, y).predict_proba(X)
    dataset = read_sequences(long, sequence_column="id")
    for form in list(X), X.tolist(), frames, pd.Series(list(X)), dataset:
        found = HMMClassifier(2, starts=1).fit(form, y).predict_proba(form)
        assert np.allclose(found, expected)


def test_the_classifier_is_tuned_in_a_pipeline(two_classes):
    first_column = FunctionTransformer(lambda X: [each[:, 0] for each in X])
    steps = make_pipeline(first_column, HMMClassifier(starts=2))
    search = GridSearchCV(steps, {"hmmclassifier__states": [1, 2]}, cv=3).fit(*two_classes)
    without_order, with_order = search.cv_results_["mean_test_score"]
    assert without_order < 0.8 < 0.9 < with_order


@pytest.mark.parametrize("form", [str, list, lambda text: pd.DataFrame({"base": list(text)})])
def test_symbols_that_a_class_or_all_of_training_lacks(form):
    X = list(map(form, ["AACAACAAAC", "ACAAACAA", "GGTGGGTTG", "GTGGTGGGT"]))
    classifier = HMMClassifier(2).fit(X, [0, 0, 1, 1])
    tests = list(map(form, ["AACAGA", "GGTAGG", "GGTNGG"]))
    assert classifier.predict(tests).tolist() == [0, 1, 1]
    found = classifier.predict_joint_log_proba(tests)
    assert np.isfinite(found).all()
    assert np.allclose(found[2], classifier.predict_joint_log_proba([[*"GGT", None, *"GG"]]))
    with pytest.raises(TrelliumError, match="unknown symbol"):
        classifier.predict([[1, 2, 1]])


def test_a_column_of_symbols_beside_numbers_has_every_classs_symbols():
    keys = ["aab", "aba", "ccb", "cbc"]
    X = [pd.DataFrame({"key": list(own), "time held": [0.1, 0.5, 0.3]}) for own in keys]
    family = {"key": Categorical, "time held": Gaussian}
    assert HMMClassifier(1, family).fit(X, [0, 0, 1, 1]).predict(X).tolist() == [0, 0, 1, 1]


def test_faults_and_notes_name_their_class(two_classes):
    X, y = two_classes
    with pytest.raises(TrelliumError, match=r"class 'odd': .*no observations"):
        HMMClassifier(1).fit([*X, np.empty((0, 2))], [*y, "odd"])
    with pytest.warns(TrainingWarning, match="class 'odd': the variance"):
        HMMClassifier(1).fit([*X, np.ones((20, 2))], [*y, "odd"])
    with pytest.raises(TrelliumError, match="35 classes for 36 sequences"):
        HMMClassifier().fit(X, y[1:])
    strict = HMMClassifier(1, prior=None).fit(["AAAA", "CCCC"], [0, 1])
    with pytest.raises(TrelliumError, match="sequence 1 is impossible in every class"):
        strict.predict(["AAA", "ACA"])


@pytest.mark.parametrize(("full", "least"), [(False, 0.92), (True, 0.96)])
def test_spoken_digits(data, full, least):
    """With full covariances, some starts underflow beside others that are on the floor."""
    stored = np.load(data / "speech" / "digits.npz")
    X = pd.Series(np.split(stored["values"], stored["lengths"].cumsum()[:-1]))
    digits, _, takes = np.transpose([name.split("_") for name in stored["names"]])
    is_test = takes.astype(int) < 5
    classifier = HMMClassifier(5, left_to_right=True, full=full).fit(X[~is_test], digits[~is_test])
    assert classifier.score(X[is_test], digits[is_test]) > least


def test_all_else_works_without_scikit_learn():
    script = """
import sys
sys.modules["sklearn"] = None
from trellium import *
from trellium.cli.main import trellium
for name in trellium.list_commands(None):
    trellium.get_command(None, name)
for estimator in HMMEstimator, HMMClassifier:
    try:
        estimator(states=2)
    except TrelliumError as error:
        print(error)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.count("needs scikit-learn 1.6 or later") == 2, result.stderr


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_a_search_chooses_lags_whatever_the_units(unit):
    noise = np.random.default_rng(0).normal(size=(40, 9, 1))
    walks = list(unit * noise.cumsum(axis=1))
    search = GridSearchCV(HMMEstimator(1, starts=1), {"lags": [0, 1, 5]}, cv=2).fit(walks)
    assert search.best_params_ == {"lags": 1}
