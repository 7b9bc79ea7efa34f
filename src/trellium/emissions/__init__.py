"""Emission families: what each state puts out."""

from trellium.emissions.base import Emissions
from trellium.emissions.categorical import Categorical
from trellium.emissions.gaussian import Gaussian
from trellium.emissions.mixture import GaussianMixture
from trellium.emissions.multinomial import Multinomial
from trellium.emissions.poisson import Poisson

__all__ = ["Categorical", "Emissions", "Gaussian", "GaussianMixture", "Multinomial", "Poisson"]

# By the names that the command line knows them by.
FAMILIES: dict[str, type[Emissions]] = {
    "categorical": Categorical,
    "gaussian": Gaussian,
    "mixture": GaussianMixture,
    "poisson": Poisson,
    "multinomial": Multinomial,
}
