"""Is a model right for the right reason? Confounds alone, subgroups and calibration."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from adlib.data.scans import Scan
from adlib.data.splits import PERSON
from adlib.metrics import calibration, reliability, summarise, with_intervals
from adlib.models.confounds import cross_validated, held_out, mask_features
from adlib.pipeline.performance import all_predictions
from adlib.pipeline.run import Run, once_per_run
from adlib.pipeline.scans import INPUT

MASK = "Brain mask"
# A smaller subgroup is neither scored nor named: its value could identify someone.
FEWEST_PEOPLE = 5
_METRICS = with_intervals(["auroc", "balanced_accuracy"])


def known_confounds(run: Run) -> pd.DataFrame:
    """Age, sex and head size, where some internal scans have them."""
    scans = run.scans
    etiv = pd.concat(s.heads.eTIV for s in run.feature_sources.values()).reindex(scans.index)
    # Each goes by its own name: a mask drawn round the tissue shrinks with it, and eTIV does not.
    head = {"eTIV": etiv} if etiv.notna().mean() >= 0.9 else {"mask volume": scans.head_mm3}
    table = pd.DataFrame({"age": scans.age, "sex": scans.sex.map({"F": 0, "M": 1})} | head)
    return table.loc[:, table[scans.role == "internal"].notna().any()].astype(float)


def confounds(run: Run) -> pd.DataFrame:
    """What logistic regression achieves from each kind of evidence alone."""
    table, rows = known_confounds(run), []
    sizes = run.tested_internally.query("first_scan").diagnosis.value_counts()
    if run.study.audit and sizes.reindex(["AD", "CN"], fill_value=0).min() < FEWEST_PEOPLE:
        return pd.DataFrame(columns=["cohort", "evidence", *_METRICS])
    listed = re.sub("^[asm]", lambda first: first[0].upper(), ", ".join(table.columns))
    for name, features in {listed: table, MASK: None}.items():
        predictions = pd.concat(_from_confounds(run, fold, features) for fold in run.folds)
        rows += [
            {"cohort": cohort, "evidence": name}
            | summarise(scans, resamples=run.study.bootstrap, seed=run.study.seed)
            for cohort, scans in predictions.groupby("cohort", sort=False)
        ]
    return pd.DataFrame(rows, columns=["cohort", "evidence", *_METRICS])


def _from_confounds(run: Run, fold: int, table: pd.DataFrame | None) -> pd.DataFrame:
    test = run.scans_in(fold, "test")
    train = test if run.study.audit else run.scans_in(fold, "train")
    folder = run.store.job(
        _confound_model,
        train=train.folder if table is None else table.loc[train.index],
        test=test.folder if table is None else table.loc[test.index],
        is_ad=(train.diagnosis == "AD").to_numpy(),
        people=test.groupby(PERSON).ngroup().to_numpy() if run.study.audit else None,
    )
    return test.assign(fold=fold, probability=np.load(folder / "probabilities.npy"))


def _confound_model(
    folder: Path,
    train: pd.DataFrame | pd.Series,
    test: pd.DataFrame | pd.Series,
    is_ad: np.ndarray,
    people: np.ndarray | None,
) -> None:
    is_table = isinstance(train, pd.DataFrame)

    def features(scans: pd.DataFrame | pd.Series) -> np.ndarray:
        if is_table:
            return np.array(scans)
        return np.array([mask_features(Scan.load(s / INPUT)).astype(np.float16) for s in scans])

    known = features(train)
    # Most cells are inside every brain, or outside them all.
    varies = ~(np.ptp(known, axis=0) < 0.01) | (np.arange(known.shape[1]) == 0)
    known = known[:, varies].astype(np.float32)
    if people is None:
        new = features(test)[:, varies].astype(np.float32)
        found = held_out(known, is_ad, new, standardise=is_table)
    else:
        found = cross_validated(known, is_ad, people, standardise=is_table)
    np.save(folder / "probabilities.npy", found)


@once_per_run
def _pooled(run: Run) -> list[tuple[dict[str, str], pd.DataFrame]]:
    """Each model's internal test scans, with the folds and cohorts pooled."""
    predictions = all_predictions(run)
    internal = predictions[predictions.role == "internal"].assign(fold=0)
    internal["participant_id"] = run.scans.groupby(PERSON).ngroup()[internal.index].to_numpy()
    return [(run.study.names(key), scans) for key, scans in internal.groupby("key", sort=False)]


def _groupings(run: Run) -> pd.DataFrame:
    scans = run.scans[run.scans.role == "internal"]
    ages = scans.age.astype(float)
    cuts = sorted({round(age) for age in ages.dropna().quantile([1 / 3, 2 / 3]).dropna()})
    names = (
        [
            f"under {cuts[0]}",
            *[f"{cuts[0]} to {cuts[-1] - 1}"] * (len(cuts) - 1),
            f"{cuts[-1]} or over",
        ]
        if cuts
        else []
    )
    bands = pd.cut(ages, [-np.inf, *cuts, np.inf], right=False, labels=names) if cuts else None
    # Two cohorts can each have a site 1.
    sites = scans.site.mask(
        scans.site.notna() & (scans.cohort.nunique() > 1),
        scans.cohort + ": " + scans.site.astype(str),
    )
    named = pd.DataFrame(scans.subgroups.tolist(), scans.index)
    return pd.DataFrame({"age": bands, "sex": scans.sex, "site": sites} | dict(named.items()))


def subgroups(run: Run) -> pd.DataFrame:
    rows, groupings = [], _groupings(run)
    for names, predictions in _pooled(run):
        for by, values in groupings.items():
            for value, scans in predictions.groupby(values, observed=True):
                people = scans.drop_duplicates("participant_id")
                if len(people) >= FEWEST_PEOPLE:
                    rows.append(
                        names
                        | {"by": by, "group": value, "people": len(people)}
                        | {"with_ad": (people.diagnosis == "AD").sum()}
                        | summarise(scans, resamples=run.study.bootstrap, seed=run.study.seed)
                    )
    return pd.DataFrame(
        rows, columns=["model", "data", "by", "group", "people", "with_ad", *_METRICS]
    )


def calibrations(run: Run) -> pd.DataFrame:
    """For each model and cohort, with the folds pooled."""
    rows = [
        {"cohort": cohort, "model": model, "data": data}
        | calibration(scans.diagnosis == "AD", scans.probability)
        for (cohort, model, data), scans in all_predictions(run).groupby(
            ["cohort", "model", "data"], sort=False
        )
    ]
    columns = ["cohort", "model", "data", "brier", "brier_of_base_rate", "calibration_error"]
    return pd.DataFrame(rows, columns=columns)


def reliability_curves(run: Run) -> pd.DataFrame:
    """For the internal cohorts together. A bin of few scans is not shown."""
    curves = [
        reliability(scans.diagnosis == "AD", scans.probability).assign(**names)
        for names, scans in _pooled(run)
    ]
    return pd.concat(curves).query(f"scans >= {FEWEST_PEOPLE}") if curves else pd.DataFrame()
