"""Byte agreement between two LDS tables, and the table of a tile as it should lie in LDS."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from workbench.backends.spans import HasArray
from workbench.emulator.address_space import Region
from workbench.probes.origins import UNWRITTEN, display_name, element_labels
from workbench.support.errors import WorkbenchError

Layout = Callable[[NDArray[np.int64], NDArray[np.int64]], NDArray[np.int64]]

IDENTITY = ["region", "element_index", "element_byte", "value"]


def agreement(found: pd.DataFrame, wanted: pd.DataFrame, region: str | None = None) -> pd.DataFrame:
    """One row for each byte that `wanted` has written, in `region` if one is named.

    `same_byte`: `found` has the same value at that address. `same_element`: `found` has that byte
    of that tensor element, at any address; it is missing where either side has no origins. The
    means of the two columns are the shares that agree.
    """
    found, wanted = _with_origins(found, "found"), _with_origins(wanted, "wanted")
    if region is not None and not (wanted["region"] == region).any():
        regions = ", ".join(sorted(wanted["region"].dropna().unique())) or "none"
        raise WorkbenchError(f"`wanted` has no region {region!r}; it has {regions}")
    kept = wanted["region"] == region if region else wanted["region"].fillna("") != UNWRITTEN
    wanted = wanted[kept].reset_index(drop=True)
    there = found.set_index("address").reindex(wanted["address"]).reset_index()

    same_byte = (there["value"] == wanted["value"]).to_numpy(bool, na_value=False)
    held = found.dropna(subset=["element_index"])[IDENTITY].drop_duplicates()
    present = wanted[IDENTITY].merge(held, how="left", indicator=True)["_merge"] == "both"
    is_traced = wanted["element_index"].notna() & bool(found["region"].notna().any())
    wanted_names, found_names = _names(wanted), _names(there)
    both_named = wanted["element"].notna() & (there["region"].notna() | there["value"].isna())
    misplaced = both_named & (wanted_names != found_names)
    return pd.DataFrame(
        {
            "address": wanted["address"],
            "region": wanted["region"],
            "wanted": wanted_names,
            "found": found_names,
            "wanted_value": wanted["value"],
            "found_value": there["value"].astype("UInt8"),
            "same_byte": same_byte,
            "same_element": present.astype("boolean").where(is_traced),
            "mismatch": _mismatches(wanted, there, misplaced).where(misplaced | ~same_byte),
        }
    )


def _with_origins(table: pd.DataFrame, side: str) -> pd.DataFrame:
    """A dump from a GPU has values alone."""
    if not isinstance(table, pd.DataFrame) or not {"address", "value"} <= set(table.columns):
        raise WorkbenchError(f"`{side}` must be an LDS table, with the columns address and value")
    if table["address"].duplicated().any():
        raise WorkbenchError(f"`{side}` has several rows for one address")
    types = {
        "region": "object",
        "element": "object",
        "element_index": "Int64",
        "element_byte": "Int64",
    }
    return table.reindex(columns=["address", "value", *types]).astype(types)


def _in_hex(table: pd.DataFrame) -> "pd.Series[Any]":
    digits = np.array([f"{value:#04x}" for value in range(256)] + ["nothing"], object)
    return pd.Series(digits[table["value"].fillna(256).to_numpy(np.int64)], dtype=object)


def _names(table: pd.DataFrame) -> "pd.Series[Any]":
    names = table["element"].where(table["element"].notna(), table["region"])
    return names.where(names.notna(), _in_hex(table))


def _mismatches(
    wanted: pd.DataFrame, there: pd.DataFrame, misplaced: "pd.Series[bool]"
) -> "pd.Series[Any]":
    by_element = "wanted " + _names(wanted) + ", found " + _names(there)
    by_value = "wanted " + _in_hex(wanted) + ", found " + _in_hex(there)
    return by_element.where(misplaced, by_value)


def expected_tile(
    pointers: Iterable[HasArray],
    tensor: str,
    index: Any,
    address: int,
    layout: Layout | None,
) -> pd.DataFrame:
    regions = {display_name(one.name): Region(one.name, one.array) for one in pointers}
    if (region := regions.get(display_name(tensor))) is None:
        raise WorkbenchError(f"the launch has no tensor {tensor!r}; it has {', '.join(regions)}")
    array = region.array
    try:
        values = np.atleast_2d(array[index])
        # Broadcast coordinates, so that a huge tensor costs only what the tile takes.
        grids = np.ogrid[tuple(slice(length) for length in array.shape)]
        coordinates = [np.broadcast_to(grid, array.shape)[index] for grid in grids]
    except (IndexError, TypeError) as error:
        raise WorkbenchError(f"cannot index {region.name!r} of {array.shape}: {error}") from error
    if values.ndim != 2 or not values.size:
        raise WorkbenchError(f"a tile has rows and columns, but the index gives {values.shape}")
    rows, columns = (axis.reshape(-1) for axis in np.indices(values.shape))
    size = array.itemsize
    offsets = layout(rows, columns) if layout else np.arange(values.size) * size
    flat = np.ravel_multi_index(coordinates, array.shape).reshape(-1).repeat(size)
    byte = np.tile(np.arange(size), values.size)
    table = pd.DataFrame(
        {
            "address": address + np.repeat(offsets, size) + byte,
            "value": np.ascontiguousarray(values).reshape(-1).view(np.uint8),
            "region": display_name(region.name),
            "element": element_labels(region, flat),
            "element_index": pd.array(flat, "Int64"),
            "element_byte": pd.array(byte, "Int64"),
        }
    )
    if table["address"].duplicated().any():
        raise WorkbenchError("the layout puts two elements on the same bytes")
    return table.sort_values("address", ignore_index=True)
