"""Findings at the size that a reader wants."""

import pandas as pd

_SITE = ["kind", "pattern", "first_file", "first_line", "second_file", "second_line"]


def by_source_lines(findings: pd.DataFrame) -> pd.DataFrame:
    """The first finding for each pair of source lines, with the number of instruction `pairs`.

    One missing barrier in an unrolled loop is hundreds of findings between the same two lines.
    """
    sites = findings.groupby(_SITE, dropna=False, sort=False)["count"]
    counted = findings.assign(pairs=sites.transform("size"), count=sites.transform("sum"))
    return counted.drop_duplicates(_SITE, ignore_index=True)
