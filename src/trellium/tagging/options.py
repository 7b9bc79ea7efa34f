"""Which tagger to train: the options of `Tagger.train`, and which of them go together."""

from dataclasses import dataclass

from trellium.errors import TrelliumError
from trellium.formats.sentences import COLUMNS

NGRAMS = (2, 3)
SMOOTHINGS = ("none", "laplace", "interpolated")
UNKNOWNS = ("uniform", "floor", "spelling")


@dataclass(frozen=True)
class TaggerOptions:
    """A tagger's `options`: the arguments of `Tagger.train`, with the defaults filled in."""

    ngram: int
    smoothing: str
    unknown: str
    lowercase: bool
    column: str

    def __post_init__(self) -> None:
        choices: dict[str, tuple[object, ...]] = {
            "ngram": NGRAMS,
            "smoothing": SMOOTHINGS,
            "unknown": UNKNOWNS,
            "lowercase": (False, True),
            "column": COLUMNS,
        }
        for name, allowed in choices.items():
            if (value := getattr(self, name)) not in allowed:
                listed = " or ".join(map(repr, allowed))
                raise TrelliumError(f"{name} must be {listed}, not {value!r}")
        if self.column == "all" and self.is_textbook:
            raise TrelliumError(
                "a textbook tagger learns one column; the default one can learn all"
            )
        if self.ngram == 3 and self.smoothing != "interpolated":
            raise TrelliumError(
                f"smoothing {self.smoothing!r} is for the textbook's bigram model. Most trigrams "
                "are never seen, so ngram 3 needs smoothing 'interpolated'"
            )
        if self.ngram == 3 and self.unknown != "spelling":
            raise TrelliumError(
                f"unknown {self.unknown!r} is for the textbook's bigram model. The trigram model "
                "searches only each word's likely tags, so ngram 3 needs unknown 'spelling'"
            )
        if self.unknown == "spelling" and self.smoothing != "interpolated":
            raise TrelliumError(
                "unknown 'spelling' is interpolated with the counts of rare words, so it needs "
                f"smoothing 'interpolated'; with {self.smoothing!r}, use 'uniform' or 'floor'"
            )

    @staticmethod
    def complete(
        ngram: int | None = None,
        smoothing: str | None = None,
        unknown: str | None = None,
        lowercase: bool = False,
        column: str = "upos",
    ) -> "TaggerOptions":
        """Fill in what was not chosen with the most accurate choice that suits the rest."""
        smoothing = "interpolated" if smoothing is None else smoothing
        if unknown is None:
            unknown = "spelling" if smoothing == "interpolated" else "uniform"
        if ngram is None:
            ngram = 3 if (smoothing, unknown) == ("interpolated", "spelling") else 2
        return TaggerOptions(ngram, smoothing, unknown, lowercase, column)

    @property
    def is_textbook(self) -> bool:
        return self.unknown != "spelling"
