"""Effective draws a second from the posterior, beside NumPyro's NUTS on the same model."""

import time
import warnings

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from measure import corpus, print_table
from numpyro.diagnostics import effective_sample_size

import trellium as tr

DRAWS = 2000


def numpyro_model(returns, fitted):
    """With the weak priors of docs/uncertainty.md, and a scaled forward pass."""
    emissions = fitted.model.emissions
    widths = 100 * fitted.standard_errors()["means"][:, 0]
    start = numpyro.sample("start", dist.Dirichlet(np.ones(2)))
    matrix = numpyro.sample("matrix", dist.Dirichlet(np.ones((2, 2))))
    means = numpyro.sample("means", dist.Normal(emissions.means[:, 0], widths))
    variances = numpyro.sample("variances", dist.LogNormal(np.log(emissions.covariances[:, 0]), 5))
    densities = jax.numpy.exp(dist.Normal(means, variances**0.5).log_prob(returns[:, None]))

    def step(predicted, density):
        alpha = predicted * density
        return alpha / alpha.sum() @ matrix, alpha.sum()

    numpyro.factor("likelihood", jax.numpy.log(jax.lax.scan(step, start, densities)[1]).sum())


def least_effective(chains):
    """By NumPyro's own measure, for both sides."""
    return min(float(np.min(effective_sample_size(np.asarray(own)))) for own in chains)


def rows():
    numpyro.enable_x64()
    returns = pd.read_csv(corpus("series/sp500.csv"))["ret"].to_numpy()
    tr.fit([returns], 2).draws(10, "posterior")  # compiles
    started = time.perf_counter()
    fitted = tr.fit([returns], 2)
    frame = fitted.draws(DRAWS, "posterior", progress=False).to_frame()
    seconds = time.perf_counter() - started
    chains = frame.to_numpy().reshape(-1, 16, frame.shape[1]).T
    ours = least_effective(chains)
    spread = f"{frame['covariances 1'].mean():.3f} ({frame['covariances 1'].std():.3f})"
    yield (
        "Trellium, with its fit and warm-up",
        spread,
        f"{seconds:.2f}",
        f"{ours / seconds:.0f}",
        "",
    )

    model = fitted.model
    values = {"matrix": model.transitions, "start": np.array([0.5, 0.5])}
    values |= {"means": model.emissions.means[:, 0], "variances": model.emissions.covariances[:, 0]}
    kernel = numpyro.infer.NUTS(
        numpyro_model, init_strategy=numpyro.infer.init_to_value(values=values)
    )
    sampler = numpyro.infer.MCMC(kernel, num_warmup=500, num_samples=DRAWS, progress_bar=False)
    started = time.perf_counter()
    sampler.run(jax.random.PRNGKey(0), returns, fitted)
    drawn = jax.block_until_ready(sampler.get_samples(group_by_chain=True))
    taken = time.perf_counter() - started
    rate = least_effective(drawn.values()) / taken
    spread = f"{drawn['variances'][..., 1].mean():.3f} ({drawn['variances'][..., 1].std():.3f})"
    yield (
        "NumPyro, with its compiling and warm-up",
        spread,
        f"{taken:.2f}",
        f"{rate:.0f}",
        f"{ours / seconds / rate:.1f}",
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header = [
        "sp500, 2 states",
        "the calm variance",
        "seconds",
        "effective draws a second",
        "Trellium's lead",
    ]
    print_table(
        f"{DRAWS:,} draws from the posterior, by the least effective parameter", header, rows()
    )
