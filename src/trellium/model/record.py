"""A model as the header and arrays of a model file."""

from typing import Any

import numpy as np

from trellium.emissions.base import family_named
from trellium.errors import TrelliumError
from trellium.storage import Record, Unavailable

KIND = "hmm"
_PREFIX = "emissions."
_NAMES = ("states", "columns")


def to_record(arguments: dict[str, Any]) -> Record:
    """From the arguments of `HMM`."""
    emissions = arguments["emissions"]
    name, parameters = type(emissions).__name__, emissions.parameters()
    known = family_named(name)
    if known is not type(emissions) and known and known.__module__.startswith("trellium."):
        raise TrelliumError(f"to be saved, a family of your own needs a name other than {name}")
    options = {key: value for key, value in emissions.arguments().items() if key not in parameters}
    header = {key: arguments[key] for key in _NAMES} | {"family": name, "options": options}
    arrays = {key: value for key, value in arguments.items() if isinstance(value, np.ndarray)}
    return Record(KIND, header, arrays | {_PREFIX + key: v for key, v in parameters.items()})


def from_record(record: Record) -> dict[str, Any]:
    """The arguments of `HMM`, whose constructor checks them."""
    name = record.header["family"]
    if (family := family_named(name)) is None:
        raise Unavailable(f"define or import the emission family {name!r} before loading this")
    arrays = record.arrays
    own = {key.removeprefix(_PREFIX): v for key, v in arrays.items() if key.startswith(_PREFIX)}
    chain = {key: value for key, value in arrays.items() if not key.startswith(_PREFIX)}
    names = {key: record.header[key] for key in _NAMES}
    return chain | names | {"emissions": family(**own, **record.header["options"])}
