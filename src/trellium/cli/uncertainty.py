"""The options of `trellium fit` that say how sure its estimates are."""

from typing import Any

import click
import numpy as np

from trellium.cli.options import option_group
from trellium.cli.outputs import check_picture_output, check_table_output
from trellium.data.csv_writer import write_table
from trellium.display import Section
from trellium.learning.draws import Draws, PosteriorDraws
from trellium.learning.notes import without_warnings
from trellium.learning.result import DrawMethod, Fit
from trellium.reports.curves import plot_chances, plot_transitions

uncertainty_options = option_group(
    click.option(
        "--intervals",
        type=click.Choice(["normal", "bootstrap", "posterior"]),
        help="List an interval for each estimate, found in this way.",
    ),
    click.option("--estimates", metavar="FILE", help="Write those to this table instead."),
    click.option(
        "--level",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        help="Of the intervals and the bands.  [default: 0.95]",
    ),
    click.option(
        "--draws", type=click.IntRange(1), help="For bootstrap or posterior.  [default: 1000]"
    ),
    click.option("--robust", is_flag=True, help="Normal intervals that allow for a wrong model."),
    click.option(
        "--plot-chances", metavar="PICTURE", help="Draw each state's chance over time, with a band."
    ),
    click.option(
        "--plot-transitions", metavar="PICTURE", help="Draw them against their first covariate."
    ),
)


class Uncertainty:
    """What the user has asked for. It is checked against the `inputs` before any long work."""

    def __init__(self, options: dict[str, Any], *inputs: Any) -> None:
        self._options = options
        self._method: DrawMethod = options["intervals"] or "normal"
        self._level = options["level"] or 0.95
        self._is_listed = any(options[name] for name in ("intervals", "estimates", "robust"))
        pictures = list(filter(None, [options["plot_chances"], options["plot_transitions"]]))
        self.is_wanted = self._is_listed or bool(pictures)
        if options["level"] and not self.is_wanted:
            raise click.UsageError("--level goes with --intervals")
        if options["robust"] and self._method != "normal":
            raise click.UsageError("--robust goes with normal intervals")
        if options["draws"] and self._method == "normal":
            raise click.UsageError("--draws goes with --intervals bootstrap or posterior")
        for picture in pictures:
            check_picture_output(picture, *inputs)
        if options["estimates"]:
            check_table_output(options["estimates"], *inputs)

    def carry_out(self, fit: Fit) -> dict[str, Any]:
        """Write the files. Returns the `estimates` that are to be shown, and any `draws`' notes."""
        options = self._options
        draws = None
        found: dict[str, Any] = {}
        if self._method != "normal" or options["robust"]:
            robust = {"robust": True} if options["robust"] else {}
            with without_warnings():
                draws = fit.draws(options["draws"] or 1000, self._method, options["seed"], **robust)
            found["draws"] = _figures(draws)
        if self._is_listed:
            own = None if self._method == "normal" else draws
            table = fit.estimates(self._level, robust=options["robust"], draws=own, library="numpy")
            rows = [dict(zip(table.dtype.names, map(_plain, row), strict=True)) for row in table]
            if path := options["estimates"]:
                cells = [["" if cell is None else cell for cell in row.values()] for row in rows]
                write_table(path, [table.dtype.names, *cells])
            else:
                found["estimates"] = rows
        if path := options["plot_chances"]:
            plot_chances(fit, path=path, level=self._level, draws=draws)
        if path := options["plot_transitions"]:
            plot_transitions(fit, path=path, level=self._level, draws=draws)
        return found

    def as_text(self, found: dict[str, Any]) -> list[str]:
        """The paragraphs that report what `carry_out` has `found`."""
        sections = []
        if rows := found.get("estimates"):
            kind = "robust" if self._options["robust"] else self._method
            cells = [[_shown(cell) for cell in row.values()] for row in rows]
            title = f"{100 * self._level:g}% intervals ({kind})"
            sections.append(f"\n{Section(title, [list(rows[0]), *cells])}")
        figures = found.get("draws", {})
        if "r_hat" in figures:
            mixing = "R-hat is at most {r_hat:.3f}, and the least effective size {effective:,.0f}."
            sections.append(mixing.format(**figures))
        return sections + [f"Note: {note}." for note in figures.get("notes", ())]


def _figures(draws: Draws) -> dict[str, Any]:
    figures: dict[str, Any] = {"count": len(draws), "notes": draws.notes}
    if isinstance(draws, PosteriorDraws) and draws.r_hat:
        figures["r_hat"] = max(draws.r_hat.values())
        figures["effective"] = min(draws.effective_sizes.values())
    return figures


def _plain(cell: Any) -> object:
    """A cell for JSON or a table, with None in place of NaN, which they lack."""
    if isinstance(cell, str):
        return cell
    return float(f"{cell:.10g}") if np.isfinite(cell) else None


def _shown(cell: object) -> str:
    if cell is None:
        return ""
    return f"{cell:.6g}" if isinstance(cell, float) else str(cell)
