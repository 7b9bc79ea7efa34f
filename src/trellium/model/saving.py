"""A model to and from the header and the arrays of a model file, of any format version."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from trellium.arrays import Array
from trellium.errors import TrelliumError
from trellium.families.base import Family, arguments, family_called, is_built_in, kind_of, walk
from trellium.families.parameters import Fraction, Rate
from trellium.families.restrictions import under
from trellium.model.definition import ModelDefinition
from trellium.model.description import FitFigures
from trellium.model.parts import PART_NAMES
from trellium.storage import Record, Unavailable
from trellium.transitions.arcs import ArcList, TransitionArcs

KIND = "hmm"

_Header = dict[str, Any]  # JSON
_ZEROS = "estimated_zeros."
_ERRORS = "standard_errors."
_DERIVED = "start", "transitions", "stays", "shares"  # which have errors, and are no parameters
_IN_FORMAT_1 = ("Categorical", "Gaussian", "GaussianMixture", "Multinomial", "Poisson")
_RENAMED_IN_FORMAT_3 = {
    f"{_ZEROS}start": f"{_ZEROS}start.probabilities",
    f"{_ERRORS}transitions.probabilities": f"{_ERRORS}transitions",
}


def to_record(model: ModelDefinition, fitted: FitFigures | None = None) -> Record:
    """The header and the arrays of a model's file, with the figures of its fit if given."""
    header: _Header = {"states": model.states, "columns": model.columns}
    header |= {"levels": dict(model.levels), "first_seen": model.first_seen}
    header["markers"] = list(model.markers.items())
    header |= {name: _describe(family) for name, family in model.parts.families().items()}
    arrays: dict[str, Array] = dict(model.parts.parameters())
    arrays |= _arc_arrays(model.transition_family)
    arrays |= {_ZEROS + name: np.packbits(cells) for name, cells in model.estimated_zeros.items()}
    if fitted is not None:
        header["fit"] = {name: v for name, v in vars(fitted).items() if name != "errors"}
        arrays |= {_ERRORS + name: errors for name, errors in fitted.errors.items()}
    return Record(KIND, header, arrays)


def _arc_arrays(transitions: Family) -> dict[str, Array]:
    """A list of arcs is too large for the header, so it goes among the arrays."""
    if not isinstance(transitions, TransitionArcs):
        return {}
    return {f"transitions.arcs.{name}": own for name, own in transitions.arcs.arrays().items()}


def _describe(family: Family) -> _Header:
    """Its class, and all its arguments but the parameters."""
    kind = type(family)
    options = {}
    parts: _Header = {}
    for name, value in arguments(family).items():
        if isinstance(value, Family):
            parts[name] = _describe(value)
        elif isinstance(value, ArcList):
            parts[name] = None
        elif isinstance(value, dict) and any(isinstance(v, Family) for v in value.values()):
            parts[name] = [(key, _describe(each)) for key, each in value.items()]
        elif not isinstance(value, np.ndarray):
            options[name] = value.item() if isinstance(value, np.generic) else value
    built_in = is_built_in(kind)
    if not built_in:
        try:
            json.dumps(options)
        except TypeError as error:
            raise TrelliumError(
                f"{kind.__name__} has an argument that cannot be saved: {error}"
            ) from None
    return {"family": kind.__name__, "built_in": built_in, "options": options, "parts": parts}


def model_arguments(record: Record) -> dict[str, Any]:
    """The arguments of `HMM` that a file holds. Its constructor checks them."""
    record = _migrated(record)
    arrays = record.arrays
    families = {name: _build(record.header[name], arrays, f"{name}.") for name in PART_NAMES}
    zeros = {}
    for name, bits in under(_ZEROS[:-1], arrays).items():
        cells = np.unpackbits(bits, count=arrays[name].size).reshape(arrays[name].shape)
        zeros[name] = cells.astype(np.bool_)
    held = {f"{name}.{own}" for name, family in families.items() for own in family.parameters()}
    held |= {_ERRORS + name for name in (*held, *_DERIVED)}
    held |= _arc_arrays(families["transitions"]).keys()
    if strays := arrays.keys() - held - {_ZEROS + name for name in zeros}:
        raise ValueError(f"{min(strays)} is no part of a model")
    names = {name: record.header[name] for name in ("states", "columns")}
    names |= {name: record.header.get(name) for name in ("levels", "first_seen")}
    names["markers"] = dict(record.header.get("markers", ()))
    return {"estimated_zeros": zeros, **families, **names}


def stored_figures(record: Record, model: ModelDefinition) -> FitFigures | None:
    """What `Fit.save` put in a file beside this model."""
    if "fit" not in record.header:
        return None
    errors = under(_ERRORS[:-1], _migrated(record).arrays)
    estimates = model.parts.parameters()
    estimates |= {"start": model.start, "transitions": model.transition_family.table()}
    estimates |= dict.fromkeys(("stays", "shares"), model.start)
    for name, values in errors.items():
        if values.size != estimates[name].size:
            raise ValueError(f"the standard errors of {name} have the wrong shape")
    figures = record.header["fit"]
    numbers = (
        float(figures["log_likelihood"]),
        float(figures["observations"]),
        int(figures["parameters"]),
    )
    notes = list(map(str, figures["notes"]))
    return FitFigures(*numbers, errors, notes, bool(figures.get("had_priors")))


def _build(header: _Header, arrays: Mapping[str, Array], prefix: str) -> Family:
    name = header["family"]
    kind = family_called(name, bool(header["built_in"]))
    if kind is None and header["built_in"]:
        raise ValueError(f"there is no family called {name!r}")
    if kind is None:
        raise Unavailable(f"define or import the family {name!r} before loading this")
    own = under(prefix[:-1], arrays)
    given: dict[str, object] = {key: values for key, values in own.items() if "." not in key}
    for argument, part in header["parts"].items():
        if part is None:
            given[argument] = under(argument, own)
        elif isinstance(part, dict):
            given[argument] = _build(part, own, f"{argument}.")
        else:
            given[argument] = {key: _build(each, own, f"{key}.") for key, each in part}
    return kind(**given, **header["options"])


def _migrated(record: Record) -> Record:
    """An older file's record, as the present format would have it."""
    if record.version == 1:
        record = Record(KIND, *_from_format_1(record), 2)
    return _from_format_2(record) if record.version == 2 else record


def _from_format_2(record: Record) -> Record:
    """Format 2 had no family of starts, and counted every rate or fraction of 0 as a parameter."""
    arrays = dict(record.arrays)
    start = arrays.pop("start")
    stationary = record.header.get("stationary")
    if not stationary:
        arrays["start.probabilities"] = start[None]
    for old, new in _RENAMED_IN_FORMAT_3.items():
        if old in arrays:
            arrays[new] = arrays.pop(old)
    emissions = _build(record.header["emissions"], arrays, "emissions.")
    for name, owner, own in walk(emissions, "emissions."):
        kind = kind_of(owner, own)
        if isinstance(kind, Fraction | Rate) and (zeros := kind.absorbed(arrays[name])).any():
            arrays[_ZEROS + name] = np.packbits(zeros)
    family = "StationaryStart" if stationary else "FreeStart"
    described = {"family": family, "built_in": True, "options": {}, "parts": {}}
    return Record(KIND, record.header | {"start": described}, arrays)


def _from_format_1(record: Record) -> tuple[_Header, dict[str, Array]]:
    """Format 1 had a bare matrix, and took any family by its name alone."""
    old = record.header
    arrays = dict(record.arrays)
    ends = [arrays.pop("end")] if "end" in arrays else []
    arrays["transitions.probabilities"] = np.column_stack([arrays.pop("transitions"), *ends])
    matrix = {"family": "TransitionMatrix", "built_in": True, "options": {"ends": bool(ends)}}
    emissions = {"family": old["family"], "built_in": old["family"] in _IN_FORMAT_1}
    return old | {
        "transitions": matrix | {"parts": {}},
        "emissions": emissions | {"options": old["options"], "parts": {}},
    }, arrays
