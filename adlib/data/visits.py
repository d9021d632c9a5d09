"""Sessions' names: which is the baseline, how many months each is from it, and their order."""

import re

import numpy as np
import pandas as pd

from adlib.data.tables import fold_name

_BASELINE = {"", "bl", "baseline", "sc", "scmri", "screening"}


def months(session: str) -> float:
    """NaN if the name does not say. ses-M00 and ses-M000 are the same month."""
    name = fold_name(session).removeprefix("ses")
    if name in _BASELINE:
        return 0
    return int(name[1:]) if re.fullmatch(r"m\d+", name) else np.nan


def unpadded(name: str) -> str:
    """A name as it might come back from a spreadsheet: in any case, without leading zeros."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", name.casefold())


def session_key(session: str) -> str:
    """Equal for two spellings of one session."""
    name = session.casefold().removeprefix("ses-")
    return unpadded(name) if re.fullmatch(r"m\d+", name) else name


def in_visit_order(scans: pd.DataFrame) -> pd.DataFrame:
    """Sort by participant, then by age if all their ages are known, then by session."""

    def natural(session: str) -> str:
        if months(session) == 0:
            return ""
        return re.sub(r"\d+", lambda number: number[0].zfill(12), session.casefold())

    dated = scans.age.notna().groupby(scans.participant_id).transform("all")
    order = {session: natural(session) for session in scans.session_id.unique()}
    keys = scans.assign(age=scans.age.where(dated, 0), session_id=scans.session_id.map(order))
    return scans.loc[keys.sort_values(["participant_id", "age", "session_id"]).index]
