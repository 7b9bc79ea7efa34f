"""How a fit went, as figures and in words."""

from typing import Any

import numpy as np

from trellium.learning.result import Fit, figures_of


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
        "standard_errors": _errors(fit),
        "floored": fit.floored,
        "notes": fit.notes,
        "history": fit.history,
        "candidates": candidates,
    }


def _errors(fit: Fit) -> dict[str, Any] | None:
    """As JSON has them, which lacks NaN."""
    if not figures_of(fit).errors:
        return None
    errors = fit.standard_errors().items()
    return {name: np.where(np.isnan(own), np.array(None), own).tolist() for name, own in errors}


def describe_fit(figures: dict[str, Any], data: str, estimates: str, output: str) -> str:
    lines = [f"Read {data}."]
    for count, score in figures["candidates"].items():
        lines.append(f"  --states {count}: {score:,.2f} (lower is better)")
    if figures["iterations"]:
        ending = "converged" if figures["converged"] else "stopped, not converged,"
        lines.append(f"Training {ending} after {figures['iterations']} iterations.")
    if figures["starts"] > 1:
        lines.append("{starts_at_best} of {starts} starts reached this peak.".format(**figures))
    saved = f"Saved the {figures['states']}-state model as {output}"
    return "\n".join([*lines, "", estimates, saved])
