"""Says which tensor element a byte came from."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from workbench.emulator.address_space import AddressSpace, Region
from workbench.emulator.records import UNWRITTEN_TAG, ZERO_FILL_TAG

COMPUTED, UNWRITTEN, ZERO_FILL = "computed", "unwritten", "zero fill"


def display_name(name: str) -> str:
    """Tensors named by one letter are written as capitals, as in Q, K and V."""
    return name.upper() if len(name) == 1 else name


def element_labels(region: Region, flat: NDArray[np.int64]) -> NDArray[np.object_]:
    """Such as V[17,40]. Leading axes of length 1 are left out."""
    shape = region.array.shape or (1,)
    skipped = next((axis for axis, length in enumerate(shape[:-2]) if length > 1), len(shape) - 2)
    distinct, inverse = np.unique(flat, return_inverse=True)
    indices = np.unravel_index(np.maximum(distinct, 0), shape)[max(skipped, 0) :]
    name = display_name(region.name)
    labels = [f"{name}[{','.join(map(str, index))}]" for index in np.array(indices).T.tolist()]
    return np.where(distinct < 0, f"a gap in {name}", np.array(labels, object))[inverse]


def origin_columns(memory: AddressSpace, tags: NDArray[np.uint64]) -> dict[str, Any]:
    """The columns region, element, element_index and element_byte for each tag."""
    regions, offsets = memory.split(tags)
    names = np.full(len(tags), COMPUTED, object)
    names[tags == ZERO_FILL_TAG] = ZERO_FILL
    names[tags >= UNWRITTEN_TAG] = UNWRITTEN
    elements = np.full(len(tags), None, object)
    flat, byte = np.full(len(tags), -1), np.zeros(len(tags), np.int64)
    for index in np.unique(regions[regions >= 0]):
        region, chosen = memory.regions[index], regions == index
        names[chosen] = display_name(region.name)
        flat[chosen], byte[chosen] = region.locate(offsets[chosen])
        elements[chosen] = element_labels(region, flat[chosen])
    return {
        "region": names,
        "element": elements,
        "element_index": pd.arrays.IntegerArray(flat, flat < 0),
        "element_byte": pd.arrays.IntegerArray(byte, flat < 0),
    }
