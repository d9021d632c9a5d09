"""Every DF score beside its controls, and the verdicts that follow."""

from dataclasses import replace
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from adlib.data.splits import PERSON
from adlib.focus import verdicts
from adlib.focus.aggregation import STATISTICS
from adlib.focus.baselines import BASELINES
from adlib.focus.evidence import (
    GROUPS,
    Explained,
    Scoring,
    difference,
    null_test,
    resample_people,
    score_interval,
)
from adlib.focus.reduction import read_nulls
from adlib.focus.scores import concordance, mean_score, top_scores
from adlib.metrics import THRESHOLD
from adlib.pipeline.maps import Maps, background_table, baseline_table, region_table, stored
from adlib.pipeline.networks import SHUFFLED, UNTRAINED, Net, folds_of, network_probabilities
from adlib.pipeline.run import Run, once_per_run

CUT_OFFS = (5, 10, 15, 20)
SCORE_COLUMNS = ["model", "data", "method", "scheme", "df_score", "chance", "candidates"]
_EVIDENCE = [
    "df_tp", "df_tn", "scans", "ci_low", "ci_high", "p_value", "null_mean", "untrained",
    "untrained_low", "untrained_high", "shuffled", *BASELINES, "seeds", "seed_low", "seed_high",
    "concordance", "map_outside", "voxels_outside", "analysis",
]  # fmt: skip


def explanations(run: Run, only: str | None = None) -> list[Maps]:
    """Each network with each of its explainers, or with `only` that one."""
    study = run.study
    return [
        Maps(model, method)
        for model in study.networks
        for method in study.methods_of(model)
        if only in (None, method)
    ]


def _people(run: Run) -> pd.Series:
    return run.scans.groupby(PERSON, sort=False).ngroup()


@once_per_run
def _counts(run: Run) -> pd.DataFrame:
    """One set of resamples serves every comparison, which is what pairs them."""
    diagnoses = run.tested_internally.diagnosis.groupby(_people(run)).first()
    return resample_people(diagnoses, run.study.bootstrap, run.study.seed)


def outcomes(run: Run, model: str, repeat: int = 0) -> pd.Series:
    """Whether each internal test scan is a TP, TN, FP or FN."""
    nets = [Net(model, fold, repeat=repeat) for fold in folds_of(run, repeat, "")]
    probability = pd.concat(network_probabilities(run, net) for net in nets)
    probability = probability[run.scans.role[probability.index].to_numpy() == "internal"]
    called_ad = probability >= THRESHOLD
    correct = np.where(called_ad == (run.scans.diagnosis[called_ad.index] == "AD"), "T", "F")
    return pd.Series(correct + np.where(called_ad, "P", "N"), called_ad.index)


def _explained(run: Run, medians: pd.DataFrame, groups: pd.Series) -> Explained:
    medians = medians.dropna(how="all")
    scans = pd.DataFrame({"person": _people(run), "group": groups, "weight": 1.0})
    return Explained(medians, scans.loc[medians.index])


@once_per_run
def explained(run: Run, maps: Maps, statistic: str = "median") -> Explained:
    """A trained network's maps, without the constant ones."""
    groups = outcomes(run, maps.model, maps.repeat)
    return _explained(run, region_table(run, maps, statistic), groups)


def _with_nulls(run: Run, maps: Maps) -> Explained:
    own = explained(run, maps)
    places = stored(run, maps)
    return replace(own, nulls=lambda scan: read_nulls(places[scan], own.medians.columns))


@once_per_run
def controls(run: Run, maps: Maps) -> dict[str, Explained]:
    """By name, each on the model's own scans, groups and regions."""
    own = explained(run, maps)
    tables = {
        f"{UNTRAINED} {repeat + 1}": region_table(
            run, replace(maps, repeat=repeat, control=UNTRAINED)
        )
        for repeat in range(run.study.untrained_seeds)
    }
    if run.study.retrains(maps.model) and run.study.controls.shuffled:
        tables[SHUFFLED] = region_table(run, replace(maps, control=SHUFFLED))
    tables |= {name: baseline_table(run, name) for name in BASELINES}
    return {
        name: _explained(run, table.reindex_like(own.medians), own.scans.group)
        for name, table in tables.items()
    }


def seed_scores(run: Run, maps: Maps, scoring: Scoring) -> pd.Series:
    """Each training seed's score, over the folds that every seed was trained in."""
    seeds = run.study.controls.seeds if run.study.retrains(maps.model) else 1
    shared = stored(run, replace(maps, repeat=seeds - 1)).index
    repeats = (explained(run, replace(maps, repeat=repeat)) for repeat in range(seeds))
    return pd.Series([each.on(shared).score(scoring) for each in repeats], dtype=float)


@once_per_run
def network_scores(run: Run, only: str | None = None) -> pd.DataFrame:
    """The mean of the true positives' and the true negatives' DF scores, under each scheme."""
    rows = []
    for maps in explanations(run, only):
        own, outside = _with_nulls(run, maps), background_table(run, maps).mean()
        for name, scheme in run.schemes.items():
            is_primary = (maps.method, name) == (run.study.primary, run.primary_scheme)
            rows.append(
                run.study.names(maps.model)
                | {"method": maps.method, "scheme": name}
                | _evidence(run, maps, own, Scoring(scheme, run.study.focus.top))
                | {"map_outside": outside["map"], "voxels_outside": outside["voxels"]}
                | {"analysis": "primary" if is_primary else "exploratory"}
            )
    table = pd.DataFrame(rows, columns=[*SCORE_COLUMNS, *_EVIDENCE])
    return table.astype({"scans": "Int64", "seeds": "Int64"})


def _evidence(run: Run, maps: Maps, own: Explained, scoring: Scoring) -> dict[str, Any]:
    means = pd.DataFrame(own.means()[:, 0], GROUPS, own.medians.columns)
    halves = top_scores(means, scoring.scheme, scoring.top)
    others = pd.Series({name: each.score(scoring) for name, each in controls(run, maps).items()})
    untrained, seeds = others.filter(like=UNTRAINED), seed_scores(run, maps, scoring)
    low, high = score_interval(own, scoring, _counts(run))
    p_value, typical, _ = null_test(own, scoring)
    return others.to_dict() | {
        "df_score": own.score(scoring), "df_tp": halves["TP"], "df_tn": halves["TN"],
        "chance": mean_score(means.columns, scoring.scheme),
        "candidates": means.shape[1], "scans": len(own.medians),
        "ci_low": low, "ci_high": high, "p_value": p_value, "null_mean": typical,
        "untrained": untrained.mean(), "untrained_low": untrained.min(),
        "untrained_high": untrained.max(),
        "seeds": len(seeds), "seed_low": seeds.min(), "seed_high": seeds.max(),
        "concordance": np.mean([concordance(row, scoring.scheme) for _, row in means.iterrows()]),
    }  # fmt: skip


def _primary(run: Run) -> Scoring:
    return Scoring(run.schemes[run.primary_scheme], run.study.focus.top)


@once_per_run
def _contested(run: Run, model: str) -> pd.DataFrame:
    maps = Maps(model, run.study.primary)
    contested = verdicts.contests(
        _with_nulls(run, maps), controls(run, maps), _primary(run), _counts(run)
    )
    shares = background_table(run, maps).dropna().groupby(_people(run)).mean()
    contested.loc[verdicts.OUTSIDE, "p_value"] = verdicts.inside_test(shares, _counts(run))
    return contested


def contests(run: Run) -> pd.DataFrame:
    """Each network against each of its controls, under the primary explainer and scheme."""
    columns = ["model", "data", "control", "df_score", "null_95th"]
    columns += ["difference", "ci_low", "ci_high", "p_value"]
    parts = [
        _contested(run, m).reset_index().assign(**run.study.names(m)) for m in run.study.networks
    ]
    return pd.concat([pd.DataFrame(columns=columns), *parts])[columns].infer_objects()


def verdict_table(run: Run) -> pd.DataFrame:
    study = run.study
    rows = [
        study.names(model)
        | {"method": study.primary, "scheme": run.primary_scheme}
        | verdicts.summary(
            explained(run, Maps(model, study.primary)),
            _contested(run, model),
            _primary(run),
            _counts(run),
        )
        for model in study.networks
    ]
    columns = [*SCORE_COLUMNS[:5], "ci_low", "ci_high", "people", "p_value"]
    return verdicts.decide(pd.DataFrame(rows, columns=columns))


def differences(run: Run) -> pd.DataFrame:
    """Each pair of networks under the primary explainer, on the same resamples of people."""
    names = ["model", "data", "other_model", "other_data", "scheme"]
    rows = []
    for pair, (name, scheme) in product(combinations(run.study.networks, 2), run.schemes.items()):
        first, second = (explained(run, Maps(model, run.study.primary)) for model in pair)
        labels = [label for model in pair for label in run.study.names(model).values()]
        paired = difference(first, second, Scoring(scheme, run.study.focus.top), _counts(run))
        rows.append(dict(zip(names, [*labels, name], strict=True)) | paired)
    return pd.DataFrame(rows, columns=[*names, "difference", "ci_low", "ci_high"])


def sensitivity(run: Run) -> pd.DataFrame:
    """Every score again, with other cut-offs and other statistics of a region's voxels."""
    cut_offs = sorted({*CUT_OFFS, run.study.focus.top})
    rows = [
        run.study.names(maps.model)
        | {"method": maps.method, "scheme": name, "statistic": statistic, "top": top}
        | {"df_score": explained(run, maps, statistic).score(Scoring(scheme, top))}
        for maps, (name, scheme), statistic, top in product(
            explanations(run), run.schemes.items(), STATISTICS, cut_offs
        )
    ]
    return pd.DataFrame(rows, columns=[*SCORE_COLUMNS[:4], "statistic", "top", "df_score"])
