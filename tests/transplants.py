"""The models of R's msm for its heart transplants."""

from trellium import fit, read_sequences

BOTH_WAYS = [(1, 2), (1, 4), (2, 1), (2, 3), (2, 4), (3, 2), (3, 4)]
SEEN = {"seen": True, "allowed": BOTH_WAYS}
MISCLASSIFIED = {
    "allowed": [(1, 2), (1, 4), (2, 3), (2, 4), (3, 4)],
    "misclassified": [(1, 2), (2, 1), (2, 3), (3, 2)],
    "seen": "first",
    "exact": 4,
}


def cav_fit(data, **options):
    path = data / "series" / "cav.csv"
    visits = read_sequences(path, ["state", "sex", "dage"], sequence_column="PTNUM", times="years")
    return fit(visits, 4, columns="state", times="years", first_states=1, **options)
