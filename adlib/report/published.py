"""The figures that the paper printed, laid out like ours."""

from pathlib import Path

import pandas as pd

from adlib.data.regions import FASTSURFER_LABELS, NAMES
from adlib.focus.scheme import read_scheme
from adlib.focus.scores import categories, mean_score
from adlib.report import tables
from adlib.report.cells import Cell
from adlib.report.wording import number


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(Path(__file__).parent / f"paper/{name}.csv")


def performance(name: str) -> pd.DataFrame:
    headings = tables.HEADINGS | {"f1": "“F-1”"}
    return pd.DataFrame(
        {"Model": Cell(row["model"], row["data"])}
        | {heading: number(row[metric]) for metric, heading in headings.items() if metric in row}
        for row in read(name).to_dict("records")
    )


def _scored(table: pd.DataFrame, column: str, by: str | None = None) -> pd.DataFrame:
    """The paper gives no chance level. This is the one over FastSurfer's 95 regions."""
    scheme = read_scheme("paper")
    names = table[column]
    return table.assign(
        category=categories(names, scheme),
        df_score=names.groupby(table[by]).transform(mean_score, scheme)
        if by
        else mean_score(names, scheme),
        chance=mean_score((NAMES[label] for label in FASTSURFER_LABELS), scheme),
    )


def table3() -> pd.DataFrame:
    return tables.regions_by_model(_scored(read("table3"), "region", by="model"))


def table4() -> pd.DataFrame:
    return tables.regions_by_outcome(_scored(read("table4"), "region"))


def table5() -> pd.DataFrame:
    return tables.features(_scored(read("table5"), "feature"))
