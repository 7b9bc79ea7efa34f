"""How a fit went, as figures and in words."""

import math
from typing import Any

from trellium.learning.result import Fit


def summary(
    fit: Fit, sequences: int, observations: int, candidates: dict[int, float]
) -> dict[str, Any]:
    """`candidates` has the score of each number of states, if there was a choice."""
    return {
        "log_likelihood": fit.log_likelihood,
        "converged": fit.converged,
        "iterations": len(fit.history),
        "states": len(fit.model.states),
        "sequences": sequences,
        "observations": observations,
        "parameters": fit.parameters,
        "aic": fit.aic,
        "bic": fit.bic,
        "starts": len(fit.histories),
        "starts_at_best": fit.starts_at_best,
        "floored": fit.floored,
        "notes": fit.notes,
        "history": fit.history,
        "candidates": candidates,
    }


def describe_fit(figures: dict[str, Any], data: str, output: str) -> str:
    lines = [f"Read {data}."]
    for count, score in figures["candidates"].items():
        lines.append(f"  --states {count}: {score:,.2f} (lower is better)")
    if figures["iterations"]:
        ending = "converged" if figures["converged"] else "stopped, not converged,"
        lines.append(f"Training {ending} after {figures['iterations']} iterations.")
    if figures["starts"] > 1:
        lines.append("{starts_at_best} of {starts} starts reached this peak.".format(**figures))
    lines += [f"Note: {note}." for note in figures["notes"]]
    bits = figures["log_likelihood"] / math.log(2)
    lines += [
        f"Log-likelihood {figures['log_likelihood']:.6f} ({bits:.2f} bits)",
        "{parameters:,} free parameters: AIC {aic:.2f}, BIC {bic:.2f}".format(**figures),
        f"Saved the {figures['states']}-state model as {output}",
    ]
    return "\n".join(lines)
