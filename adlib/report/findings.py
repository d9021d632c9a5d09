"""Computed sentences about the results. Each must hold whichever way the numbers fall."""

import pandas as pd

from adlib.pipeline.run import Run
from adlib.pipeline.volumetric import has_volumes
from adlib.report.wording import count, interval, listed, model_name, number
from adlib.rows import VOLUMETRIC


def study_size(run: Run) -> str:
    people = run.scans[run.scans.first_scan]
    design = f"{run.study.folds}-fold cross-validation" if run.study.folds else "one test split"
    return (
        f"{run.study.name}: {count(len(people), 'person')} ({(people.diagnosis == 'AD').sum()} "
        f"with AD) and {count(len(run.scans), 'scan')} from "
        f"{count(len(run.study.cohorts), 'cohort')}, with {design} and preset {run.study.preset}."
    )


def source_warning(run: Run) -> str:
    if run.study.source != "simulated":
        return ""
    return (
        "These people do not exist. adlib's simulator plants atrophy in regions that the built-in "
        "schemes reward, so the numbers test the software and say nothing about AD."
    )


def atlas_warning(run: Run) -> str:
    if not (cohorts := run.scans.cohort[run.scans.atlas_based].unique().tolist()):
        return ""
    return (
        f"The regions of {listed(cohorts)} are atlas-based: an atlas was registered to each raw "
        "scan and corrected by its tissues. That is rougher than FastSurfer, above all in the "
        "cortex and in small regions."
    )


def preparation(run: Run) -> str:
    if not (raw := run.scans.raw.count() + len(run.unprepared)):
        return ""
    return (
        f"Of {count(raw, 'raw scan')}, {len(run.unprepared)} failed preparation and are left out. "
        "Each scan's score and picture are in the run's private folder."
    )


def auroc(table: pd.DataFrame) -> list[str]:
    """For each cohort, the highest AUROC among the networks and among the volumetric models."""
    sentences = []
    for cohort, rows in table.groupby("cohort", sort=False):
        rows, parts = rows.dropna(subset="auroc"), []
        for volumetric, group in rows.groupby(rows.data == VOLUMETRIC):
            kind = "volumetric models" if volumetric else "networks"
            best = group.loc[group.auroc.idxmax()]
            ends = f", 95% interval {ends}" if (ends := interval(best, "auroc")) else ""
            parts.append(f"{number(best.auroc)} among the {kind} ({model_name(best)}{ends})")
        if not parts:
            sentences.append(f"{cohort} has no AUROC: the scans tested are all of one diagnosis.")
            continue
        above, flat = rows.auroc_ci_low > 0.5, rows.auroc_ci_low == rows.auroc_ci_high
        support = (
            f"The interval lies above 0.5 for {above.sum()} of {count(len(rows), 'model')}."
            + " An interval of no width does not mean certainty." * bool(flat.any())
            if rows.auroc_ci_low.notna().any()
            else "There are too few people for an interval."
        )
        sentences.append(
            f"In {cohort} ({count(rows.people.max(), 'person')} tested) the highest AUROC was "
            f"{listed(parts)}. {support}"
        )
    return sentences


def tested(run: Run, table: pd.DataFrame) -> str:
    """Who the rows of one cohort's table rest on."""
    most, least = table.loc[table.scans.idxmax()], table.loc[table.scans.idxmin()]
    text = f"{count(most.scans, 'test scan')} from {count(most.people, 'person')}"
    text += f" ({least.scans} for the model with fewest)" if least.scans < most.scans else ""
    text += f", averaged over {run.study.folds} folds" if run.study.folds else ""
    if table.accuracy_ci_low.isna().all():
        return f"{text}. There are too few people for intervals."
    return f"{text}. Under each value is its 95% interval, from resampling people."


def network_focus(run: Run, focus: pd.DataFrame) -> str:
    own = focus[(focus.scheme == run.scheme_name) & (focus.data != VOLUMETRIC)]
    scored, sentences = own.dropna(subset="df_score"), []
    if len(scored):
        leaders = scored[scored.df_score >= scored.df_score.max() - 1e-9].to_dict("records")
        best = scored.loc[scored.df_score.idxmax()]
        others = f", and the lowest {number(scored.df_score.min())}" if len(scored) > 1 else ""
        sentences.append(
            f"Under scheme “{run.scheme_name}”, the highest DF score of a network was "
            f"{number(best.df_score)} out of 2 ({listed(map(model_name, leaders))}){others}. "
            f"Chance, over the {count(best.candidates, 'region')} in view, is {best.chance:.2f}."
        )
    if unscored := [model_name(row) for row in own[own.df_score.isna()].to_dict("records")]:
        sentences.append(
            f"There is no DF score for {listed(unscored)}: it needs both true positives and true "
            "negatives, with maps that are not constant."
        )
    return " ".join(sentences)


def feature_focus(run: Run, focus: pd.DataFrame) -> str:
    own = focus[(focus.scheme == run.scheme_name) & (focus.data == VOLUMETRIC)]
    return " ".join(
        f"Under scheme “{run.scheme_name}”, the volumetric features that tell most about the "
        f"diagnosis score {number(row.df_score)}. Chance, over the {row.candidates} features that "
        f"vary, is {number(row.chance)}."
        for row in own.dropna(subset="df_score").itertuples()
    )


def volumes(run: Run) -> str:
    if not has_volumes(run):
        return (
            "There are no volumetric results: too few internal scans have volumes, or the "
            "internal cohorts share no feature."
        )
    used = len(run.training_features)
    sentences = [f"The volumetric results rest on {count(used, 'feature')}."]
    for cohort, source in run.feature_sources.items():
        if not source.used:
            sentences.append(f"{cohort} shares none of them, so it has no volumetric results.")
        elif len(source.used) < used:
            sentences.append(
                f"For {cohort}, models are refitted on the {len(source.used)} it shares."
            )
        elif source.found > used:
            sentences.append(
                f"{cohort} has {source.found - used} more, which other scans lack or which count "
                "voxels of differing sizes."
            )
    if without := len(run.scans) - len(run.features):
        sentences.append(f"The results leave out {count(without, 'scan')} with no volumes.")
    return " ".join(sentences)


def shared_numbers(run: Run) -> str:
    people = run.scans.participant_id[run.scans.first_scan]
    if not (shared := people[people.duplicated()].nunique()):
        return ""
    return f"More than one cohort uses {count(shared, 'identifier')}, taken to be different people."


def input_warnings(run: Run) -> list[str]:
    said = []
    for cohort, source in run.feature_sources.items():
        if doubtful := (source.heads.BrainSegVol / source.heads.eTIV > 0.9).sum():
            said.append(
                f"In {count(doubtful, 'scan')} of {cohort} the brain fills over 90% of eTIV, "
                "which suggests a failed Talairach registration."
            )
    if unknown := sorted(set(run.scans.unknown_labels.explode().dropna())):
        said.append(
            f"The segmentations hold labels that FreeSurfer's aseg and aparc lack "
            f"({', '.join(map(str, unknown[:10]))}{', …' * (len(unknown) > 10)}). Each is kept as "
            "a region, under its number."
        )
    return said


def left_out(run: Run) -> list[str]:
    return [
        f"{cohort}: {rows} left out. {reason}."
        for cohort, reasons in run.left_out.items()
        for reason, rows in reasons[reasons > 0].items()
    ]
