"""Emission families: what each state puts out."""

from trellium.emissions.base import Emissions
from trellium.emissions.bernoulli import Bernoulli
from trellium.emissions.binomial import BetaBinomial, Binomial
from trellium.emissions.categorical import Categorical
from trellium.emissions.combined import Combined
from trellium.emissions.gamma import Gamma
from trellium.emissions.gaussian import Gaussian
from trellium.emissions.glm.columns import GeneralisedLinear
from trellium.emissions.glm.counts import NegativeBinomialRegression, PoissonRegression
from trellium.emissions.glm.logistic import (
    BernoulliRegression,
    BetaBinomialRegression,
    BinomialRegression,
)
from trellium.emissions.glm.measurements import GammaRegression, StudentTRegression
from trellium.emissions.glm.symbols import CategoricalRegression
from trellium.emissions.lagged_categorical import LaggedCategorical
from trellium.emissions.mixture import GaussianMixture
from trellium.emissions.multinomial import Multinomial
from trellium.emissions.negative_binomial import NegativeBinomial
from trellium.emissions.poisson import ExposedPoisson, Poisson
from trellium.emissions.regression import Regression
from trellium.emissions.student import StudentT
from trellium.emissions.von_mises import VonMises

__all__ = [
    "Bernoulli",
    "BernoulliRegression",
    "BetaBinomial",
    "BetaBinomialRegression",
    "Binomial",
    "BinomialRegression",
    "Categorical",
    "CategoricalRegression",
    "Combined",
    "Emissions",
    "ExposedPoisson",
    "Gamma",
    "GammaRegression",
    "Gaussian",
    "GaussianMixture",
    "GeneralisedLinear",
    "LaggedCategorical",
    "Multinomial",
    "NegativeBinomial",
    "NegativeBinomialRegression",
    "Poisson",
    "PoissonRegression",
    "Regression",
    "StudentT",
    "StudentTRegression",
    "VonMises",
]

# By the names that the command line knows them by.
FAMILIES: dict[str, type[Emissions]] = {
    "categorical": Categorical,
    "gaussian": Gaussian,
    "mixture": GaussianMixture,
    "poisson": Poisson,
    "multinomial": Multinomial,
    "bernoulli": Bernoulli,
    "binomial": Binomial,
    "betabinomial": BetaBinomial,
    "negbinomial": NegativeBinomial,
    "gamma": Gamma,
    "vonmises": VonMises,
    "t": StudentT,
}

# What each family becomes with lags or covariates
REGRESSIONS: dict[type[Emissions], type[Emissions]] = {
    Categorical: CategoricalRegression,
    Gaussian: Regression,
    Poisson: PoissonRegression,
    Bernoulli: BernoulliRegression,
    Binomial: BinomialRegression,
    BetaBinomial: BetaBinomialRegression,
    NegativeBinomial: NegativeBinomialRegression,
    Gamma: GammaRegression,
    StudentT: StudentTRegression,
}
