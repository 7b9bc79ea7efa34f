"""Classifying whole sequences, with a model for each class. This needs scikit-learn.

    python examples/classifier.py [RECORDINGS.csv SEQUENCE_COLUMN CLASS_COLUMN VALUE_COLUMN...]

Without a file, this runs on sequences that are sampled from made-up models. Both of those emit the
same values equally often, so only their order tells them apart. The picture is classifier.png.
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from sklearn.model_selection import cross_val_predict

from trellium import HMM, Gaussian, HMMClassifier, read_sequences

if len(sys.argv) > 4:
    path, sequence, label, *columns = sys.argv[1:]
    data = read_sequences(path, columns, sequence_column=sequence, label_column=label)
    sequences, classes = list(data), np.array([own[0] for own in data.labels])
elif sys.argv[1:]:
    sys.exit(__doc__)
else:
    print("These sequences are sampled from made-up models. Name a CSV file to use your own.")
    levels, sequences = Gaussian([[0.0], [2.0]], [[0.5], [0.5]]), []
    for seed, stay in enumerate([0.9, 0.6]):
        truth = HMM([0.5, 0.5], [[stay, 1 - stay], [1 - stay, stay]], levels)
        sequences += truth.sample(60, 50, seed=seed).observations
    classes = np.repeat(["steady", "restless"], 60)

# Each third of the sequences is classified by models that were trained on the rest.
classifier = HMMClassifier(2, Gaussian)
scores = cross_val_predict(classifier, sequences, classes, cv=3, method="predict_log_proba")
names, truths = np.unique(classes, return_inverse=True)
is_true = np.arange(len(names)) == truths[:, None]
margins = scores[is_true] - np.where(is_true, -np.inf, scores).max(axis=1)
print(f"{(margins > 0).sum()} of {len(margins)} held-out sequences are right.")
assert sys.argv[1:] or (margins > 0).mean() > 0.9

figure = Figure(figsize=(7, 1.5 + 0.5 * len(names)), layout="constrained")
axes = figure.subplots()
axes.scatter(margins, truths, c=np.where(margins > 0, "#0072b2", "#d55e00"), alpha=0.6)
axes.axvline(0, color="grey", linewidth=1)
axes.set_yticks(range(len(names)), names, parse_math=False)
axes.set(xlabel="log odds of the true class against the best other", ylim=(-0.5, len(names) - 0.5))
figure.savefig("classifier.png", dpi=130)
