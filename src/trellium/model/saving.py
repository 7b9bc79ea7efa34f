"""A model as the header and arrays of a model file."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from trellium import emissions, transitions
from trellium.arrays import Array
from trellium.components import Component, arguments, defined_component
from trellium.errors import TrelliumError
from trellium.model.description import FitFigures
from trellium.storage import Record, Unavailable

if TYPE_CHECKING:
    from trellium.model.hmm import HMM

KIND = "hmm"

_Header = dict[str, Any]  # JSON
_ZEROS, _ERRORS = "estimated_zeros.", "standard_errors."
_FAMILIES: list[type[Component]] = [*emissions.BUILT_IN, *transitions.BUILT_IN]
_BUILT_IN = {kind.__name__: kind for kind in _FAMILIES}
_IN_FORMAT_1 = ("Categorical", "Gaussian", "GaussianMixture", "Multinomial", "Poisson")


def to_record(model: "HMM", fitted: FitFigures | None = None) -> Record:
    header: _Header = {"states": model.states, "columns": model.columns}
    header["stationary"] = model._stack.stationary
    arrays: dict[str, Array] = {"start": model.start}
    if fitted is not None:
        header["fit"] = {name: v for name, v in vars(fitted).items() if name != "errors"}
        arrays |= {_ERRORS + name: errors for name, errors in fitted.errors.items()}
    for name, part in (("transitions", model.transition_family), ("emissions", model.emissions)):
        header[name] = _describe(part)
        arrays |= {f"{name}.{key}": values for key, values in part.parameters().items()}
    arrays |= {_ZEROS + name: np.packbits(cells) for name, cells in model.estimated_zeros.items()}
    return Record(KIND, header, arrays)


def _describe(component: Component) -> _Header:
    """Its class, and all its arguments but the parameters."""
    kind, options, parts = type(component), {}, {}
    for name, value in arguments(component).items():
        if isinstance(value, Component):
            parts[name] = _describe(value)
        elif isinstance(value, dict) and any(isinstance(v, Component) for v in value.values()):
            parts[name] = [(key, _describe(each)) for key, each in value.items()]  # type: ignore[assignment]
        elif not isinstance(value, np.ndarray):
            options[name] = value.item() if isinstance(value, np.generic) else value
    built_in = _BUILT_IN.get(kind.__name__) is kind
    if not built_in:
        try:
            json.dumps(options)
        except TypeError as error:
            raise TrelliumError(
                f"{kind.__name__} has an argument that cannot be saved: {error}"
            ) from None
    return {"family": kind.__name__, "built_in": built_in, "options": options, "parts": parts}


def model_arguments(record: Record) -> dict[str, Any]:
    """Those of `HMM`, whose constructor checks them."""
    header, arrays = (
        _from_format_1(record) if record.version == 1 else (record.header, record.arrays)
    )
    parts = {
        name: _build(header[name], arrays, f"{name}.") for name in ("transitions", "emissions")
    }
    zeros = {}
    for key in filter(lambda key: key.startswith(_ZEROS), arrays):
        like = arrays[key.removeprefix(_ZEROS)]
        cells = np.unpackbits(arrays[key], count=like.size).reshape(like.shape)
        zeros[key.removeprefix(_ZEROS)] = cells.astype(np.bool_)
    held = {f"{name}.{own}" for name, part in parts.items() for own in part.parameters()}
    held |= {_ERRORS + name for name in (*held, "start")}
    if strays := arrays.keys() - held - {"start", *(_ZEROS + name for name in zeros)}:
        raise ValueError(f"{min(strays)} is no part of a model")
    names = {name: header[name] for name in ("states", "columns")}
    start = "stationary" if header.get("stationary") else arrays["start"]
    return {"start": start, "estimated_zeros": zeros, **parts, **names}


def stored_figures(record: Record) -> FitFigures | None:
    """What `Fit.save` put beside the model."""
    if "fit" not in record.header:
        return None
    errors = {n.removeprefix(_ERRORS): v for n, v in record.arrays.items() if n.startswith(_ERRORS)}
    for name, values in errors.items():
        if values.size != record.arrays[name].size:
            raise ValueError(f"the standard errors of {name} have the wrong shape")
    figures = record.header["fit"]
    numbers = (
        float(figures["log_likelihood"]),
        float(figures["observations"]),
        int(figures["parameters"]),
    )
    return FitFigures(*numbers, errors, list(map(str, figures["notes"])))


def _build(header: _Header, arrays: Mapping[str, Array], prefix: str) -> Component:
    name = header["family"]
    kind = _BUILT_IN[name] if header["built_in"] else defined_component(name)
    if kind is None or (not header["built_in"] and kind is _BUILT_IN.get(name)):
        raise Unavailable(f"define or import the family {name!r} before loading this")
    own = {key.removeprefix(prefix): v for key, v in arrays.items() if key.startswith(prefix)}
    given: dict[str, object] = {key: values for key, values in own.items() if "." not in key}
    for argument, part in header["parts"].items():
        if isinstance(part, dict):
            given[argument] = _build(part, own, f"{argument}.")
        else:
            given[argument] = {key: _build(each, own, f"{key}.") for key, each in part}
    return kind(**given, **header["options"])


def _from_format_1(record: Record) -> tuple[_Header, dict[str, Array]]:
    """It had a bare matrix, and took any family by its name alone."""
    old, arrays = record.header, dict(record.arrays)
    ends = [arrays.pop("end")] if "end" in arrays else []
    arrays["transitions.probabilities"] = np.column_stack([arrays.pop("transitions"), *ends])
    matrix = {"family": "TransitionMatrix", "built_in": True, "options": {"ends": bool(ends)}}
    family = {"family": old["family"], "built_in": old["family"] in _IN_FORMAT_1}
    return old | {
        "transitions": matrix | {"parts": {}},
        "emissions": family | {"options": old["options"], "parts": {}},
    }, arrays
