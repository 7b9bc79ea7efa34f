"""The estimates of many fits, as a table with a row for each."""

import math
from collections.abc import Iterator, Mapping, Sequence

from trellium.errors import TrelliumError
from trellium.learning.result import Fit, figures_of
from trellium.model.estimates import cell_names, estimate_tables

_FIGURES = "observations", "log_likelihood", "parameters", "aic", "bic", "converged"


def estimate_rows(
    names: Sequence[Mapping[str, object]], fits: Sequence[Fit | TrelliumError], with_errors: bool
) -> Iterator[list[object]]:
    """The headings, and then a row for each sequence, which begins with the cells in `names`.

    The last column has a fit's notes, or the error of a sequence that could not be fitted.
    """
    rows = [{**name, **_cells(fit, with_errors)} for name, fit in zip(names, fits, strict=True)]
    headings = [*dict.fromkeys(heading for row in rows for heading in row if heading != "notes")]
    headings.append("notes")
    yield [*headings]
    for row in rows:
        yield [row.get(heading, "") for heading in headings]


def _cells(fit: Fit | TrelliumError, with_errors: bool) -> dict[str, object]:
    if isinstance(fit, TrelliumError):
        return {"notes": f"not fitted: {fit}"}
    cells: dict[str, object] = {name: getattr(fit, name) for name in _FIGURES}
    # A sequence may lack a level of a covariate, and then measures its dummies from another.
    for column, levels in fit.model.levels.items():
        cells[f"reference level of {column}"] = levels[0]
    figures = figures_of(fit, however_slow=True) if with_errors else None
    tables = estimate_tables(fit.model)
    errors = figures.errors if figures else {}
    for key, names in cell_names(fit.model).items():
        known = errors.get(key, errors.get(key.removesuffix(".probabilities")))
        for cell, name in enumerate(names):
            cells[name] = float(tables[key].flat[cell])
            if with_errors:
                error = math.nan if known is None else float(known.flat[cell])
                cells[f"{name} error"] = "" if math.isnan(error) else error
    cells["notes"] = "; ".join(figures.notes if figures else fit.notes)
    return {name: float(f"{v:.10g}") if type(v) is float else v for name, v in cells.items()}
