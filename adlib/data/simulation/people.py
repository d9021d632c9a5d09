"""Simulated people: their ages, visits, and how much each affected region has changed."""

from dataclasses import dataclass

import numpy as np

Effects = dict[str, tuple[float, float, float]]
# Simulation settings, not findings. For each structure: AD's volume as a share of CN's, the SD
# of log volume between people, and the change in log volume for each year of age.
EFFECTS: Effects = {
    "Hippocampus": (0.80, 0.12, -0.006),
    "Amygdala": (0.78, 0.15, -0.004),
    "entorhinal": (0.75, 0.20, -0.006),
    "parahippocampal": (0.85, 0.13, -0.003),
    "middletemporal": (0.85, 0.13, -0.003),
    "inferiortemporal": (0.85, 0.13, -0.003),
    "Inf-Lat-Vent": (1.90, 0.45, 0.03),
    "Lateral-Ventricle": (1.40, 0.35, 0.02),
}
# Stronger than AD, so that a small study can learn them: in the regions that AD damages most, and
# as a decoy in the cerebellum and sensory cortex, which it spares.
_SHRUNK, _SWOLLEN = (0.6, 0.1, 0.0), (1.8, 0.12, 0.0)
TRUTHS: dict[str, Effects] = {
    "AD regions": dict.fromkeys(
        ["Hippocampus", "Amygdala", "entorhinal", "parahippocampal"], _SHRUNK
    )
    | dict.fromkeys(["Inf-Lat-Vent", "Lateral-Ventricle"], _SWOLLEN),
    "decoy": dict.fromkeys(["pericalcarine", "cuneus", "postcentral"], _SHRUNK)
    | {"Cerebellum-Cortex": (0.75, 0.08, 0.0)},
}
_MEAN_AGE, _AGE_SD = 74.0, 6.0
# Severity averages 0 in CN and 1 in AD. Its spread caps any classifier's AUROC near 0.97.
SEVERITY_SD = 0.36
# A planted truth's classes do not overlap, or a network would memorise the people in between.
TRUTH_SEVERITY_SD = 0.1
_SEVERITY_PER_YEAR_OF_AD = 0.1
_HEAD_SD = 0.06
_LEFT_RIGHT_CORRELATION = 0.85
_CHANCE_OF_ANOTHER_VISIT = 0.2


@dataclass(frozen=True)
class Visit:
    """`changes` are log volume ratios: left, then right, for each structure in EFFECTS."""

    session_id: str
    age: float
    changes: np.ndarray


@dataclass(frozen=True)
class Person:
    sex: str
    log_head_volume: float
    visits: list[Visit]


def draw_person(
    rng: np.random.Generator,
    diagnosis: str,
    effects: Effects = EFFECTS,
    severity_sd: float = SEVERITY_SD,
) -> Person:
    ratio, spread, per_year = np.repeat(list(effects.values()), 2, axis=0).T
    effect = np.log(ratio)
    sex = str(rng.choice(["F", "M"]))
    head = _HEAD_SD * (0.6 * (1 if sex == "M" else -1) + 0.8 * rng.normal())
    age = float(np.clip(rng.normal(_MEAN_AGE, _AGE_SD), 58, 90))
    severity = rng.normal(diagnosis == "AD", severity_sd)

    # Each region's own variation is what severity, age and head size leave of its spread.
    shared = (effect * severity_sd) ** 2 + (per_year * _AGE_SD) ** 2 + _HEAD_SD**2
    both_sides, one_side = np.repeat(rng.normal(size=len(effects)), 2), rng.normal(size=len(effect))
    own = np.sqrt(spread**2 - shared) * (
        np.sqrt(_LEFT_RIGHT_CORRELATION) * both_sides
        + np.sqrt(1 - _LEFT_RIGHT_CORRELATION) * one_side
    )
    visits = []
    for year in range(min(rng.geometric(1 - _CHANCE_OF_ANOTHER_VISIT), 3)):
        now = severity + year * _SEVERITY_PER_YEAR_OF_AD * (diagnosis == "AD")
        changes = effect * now + per_year * (age + year - _MEAN_AGE) + own
        visits.append(Visit(f"M{12 * year:02d}", round(age + year, 1), changes))
    return Person(sex, head, visits)
