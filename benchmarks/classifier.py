"""Spoken digits: `HMMClassifier` beside a model for each class in hmmlearn.

python benchmarks/classifier.py

Each speaker's first five takes are the test. The times are of the processor, on one thread.
"""

import time

import numpy as np
from hmmlearn.hmm import GaussianHMM
from measure import corpus, print_table
from threadpoolctl import threadpool_limits

from trellium import HMMClassifier
from trellium.threads import thread_limit


class WithHmmlearn:
    def fit(self, X, y):
        self.classes = np.unique(y)
        self.models = []
        for name in self.classes:
            own = X[y == name]
            model = GaussianHMM(5, n_iter=100, random_state=0)
            self.models.append(model.fit(np.vstack(own), list(map(len, own))))

    def predict(self, X):
        scores = [[model.score(sequence) for model in self.models] for sequence in X]
        return self.classes[np.argmax(scores, axis=1)]


def rows():
    stored = np.load(corpus("speech/digits.npz"))
    X = np.fromiter(np.split(stored["values"], stored["lengths"].cumsum()[:-1]), object)
    digits, _, takes = np.transpose([name.split("_") for name in stored["names"]])
    is_test = takes.astype(int) < 5
    for name, classifier in {
        "hmmlearn, one start": WithHmmlearn(),
        "one start": HMMClassifier(5, starts=1),
        "default": HMMClassifier(5),
        "left to right": HMMClassifier(5, left_to_right=True),
        "left to right, full": HMMClassifier(5, left_to_right=True, full=True),
    }.items():
        times = []
        for _ in range(2):  # the first may wait for the compiler
            began = time.process_time()
            classifier.fit(X[~is_test], digits[~is_test])
            trained = time.process_time()
            found = classifier.predict(X[is_test])
            times.append((trained - began, time.process_time() - trained))
        right = (found == digits[is_test]).mean()
        yield name, f"{right:.1%}", *(f"{least:.3f}" for least in np.min(times, axis=0))


if __name__ == "__main__":
    with thread_limit(1), threadpool_limits(1):
        print_table("Spoken digits", ["classifier", "right", "fit, s", "predict, s"], rows())
