"""Probabilities as text, even those too small for a float."""

import math
from decimal import MIN_EMIN, Context, Decimal

_LOG_RANGE = 700  # beyond this, a float loses digits and then everything


def from_log(log: float) -> float | Decimal:
    """exp(log), as a Decimal where a float cannot hold it."""
    if abs(log) < _LOG_RANGE or log == -math.inf:
        return math.exp(log)
    return Context(17, Emin=MIN_EMIN, Emax=-MIN_EMIN, traps=[]).exp(Decimal(float(log)))


def format_number(value: float | Decimal, digits: int = 12) -> str:
    """So many significant digits, without zeros at the end but for the one in "1.0"."""
    if isinstance(value, Decimal):
        mantissa, _, exponent = f"{value:.{digits - 1}e}".partition("e")
        return f"{mantissa.rstrip('0').rstrip('.')}e{exponent}"
    text = f"{value:.{digits}g}"
    return f"{text}.0" if text.isdigit() else text


def format_from_log(log: float, digits: int = 12) -> str:
    return format_number(from_log(log), digits)
