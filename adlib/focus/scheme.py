"""Scoring schemes: which regions count 2 (C1) or 1 (C2). Every other region counts 0 (C3)."""

from pathlib import Path

from adlib.data import regions
from adlib.data.tables import fold_name, read_table
from adlib.errors import InputError, Problems, suggestion

Scheme = dict[str, int]
BUILT_IN = ("paper", "literature")
_SCORES = {"category": {"c1": 2, "c2": 1, "c3": 0}, "score": {"2": 2, "1": 1, "0": 0}}
_BOTH_SIDES = {fold_name(name): pair for name, pair in regions.PAIRS.items()}


def read_scheme(scheme: str | Path) -> Scheme:
    """Scores by region, from a built-in scheme or a CSV of `region` and `category` or `score`."""
    path = Path(__file__).parent / f"schemes/{scheme}.csv" if scheme in BUILT_IN else Path(scheme)
    if not path.is_file():
        raise InputError(f"{path}: there is no such scheme. Name a CSV, 'paper' or 'literature'.")
    cells = read_table(path, header_has=["region"])
    columns = [name for name in _SCORES if name in cells]
    if not columns:
        raise InputError(f"{path}: add a column `category` (C1, C2, C3) or `score` (2, 1, 0).")
    scores: Scheme = {}
    problems = Problems()
    for line, row in cells.iterrows():
        where, written = f"{path}, row {line}", row["region"]
        one = regions.find_region(written)
        names = [one] if one else map(regions.name_of, _BOTH_SIDES.get(fold_name(written), ()))
        if not (names := list(names)):
            hint = suggestion(written, [*regions.NAMES.values(), *regions.PAIRS])
            problems.append(f"{where}: {written!r} is no region.{hint or ' Use FreeSurfer names.'}")
        for column in columns:
            score = _SCORES[column].get(row[column].lower().removesuffix(".0").removesuffix(",0"))
            if score is None:
                allowed = ", ".join(_SCORES[column]).upper()
                problems.append(f"{where}: {row[column]!r} is no {column}. Write one of {allowed}.")
            elif any(scores.setdefault(name, score) != score for name in names):
                problems.append(f"{where}: {written!r} has two different scores. Keep one.")
    problems.raise_any()
    return scores
