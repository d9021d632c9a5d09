"""FreeSurfer's label ids and today's names for them."""

import re

from adlib.data.tables import fold_name

_PAIRED = {
    "Cerebral-White-Matter": (2, 41),
    "Cerebral-Cortex": (3, 42),
    "Lateral-Ventricle": (4, 43),
    "Inf-Lat-Vent": (5, 44),
    "Cerebellum-White-Matter": (7, 46),
    "Cerebellum-Cortex": (8, 47),
    "Thalamus": (10, 49),
    "Caudate": (11, 50),
    "Putamen": (12, 51),
    "Pallidum": (13, 52),
    "Hippocampus": (17, 53),
    "Amygdala": (18, 54),
    "Accumbens-area": (26, 58),
    "VentralDC": (28, 60),
    "vessel": (30, 62),
    "choroid-plexus": (31, 63),
    "WM-hypointensities": (78, 79),
    "non-WM-hypointensities": (81, 82),
}
_MIDLINE = {
    14: "3rd-Ventricle",
    15: "4th-Ventricle",
    16: "Brain-Stem",
    24: "CSF",
    72: "5th-Ventricle",
    77: "WM-hypointensities",
    80: "non-WM-hypointensities",
    85: "Optic-Chiasm",
    251: "CC_Posterior",
    252: "CC_Mid_Posterior",
    253: "CC_Central",
    254: "CC_Mid_Anterior",
    255: "CC_Anterior",
}
# A parcel's id is its position here, plus 1000 on the left and 2000 on the right.
_PARCELS = """
    unknown bankssts caudalanteriorcingulate caudalmiddlefrontal corpuscallosum cuneus entorhinal
    fusiform inferiorparietal inferiortemporal isthmuscingulate lateraloccipital
    lateralorbitofrontal lingual medialorbitofrontal middletemporal parahippocampal paracentral
    parsopercularis parsorbitalis parstriangularis pericalcarine postcentral posteriorcingulate
    precentral precuneus rostralanteriorcingulate rostralmiddlefrontal superiorfrontal
    superiorparietal superiortemporal supramarginal frontalpole temporalpole transversetemporal
    insula
"""

PAIRS = _PAIRED | {name: (1000 + i, 2000 + i) for i, name in enumerate(_PARCELS.split())}
NAMES: dict[int, str] = dict(
    sorted(
        [*_MIDLINE.items()]
        + [
            (label, prefix + name)
            for name, pair in PAIRS.items()
            for label, prefix in zip(
                pair,
                ("Left-", "Right-") if name in _PAIRED else ("ctx-lh-", "ctx-rh-"),
                strict=True,
            )
        ]
    )
)


def ids_of(*structures: str) -> list[int]:
    """The left and right ids of each structure."""
    return [label for name in structures for label in PAIRS[name]]


CORPUS_CALLOSUM = [251, 252, 253, 254, 255]
_NOT_IN_FASTSURFER = {72, 80, 85} | {
    *ids_of("Cerebral-Cortex", "vessel", "WM-hypointensities", "non-WM-hypointensities"),
    *ids_of("unknown", "bankssts", "corpuscallosum", "frontalpole", "temporalpole"),
}
# FastSurfer's table has 100 rows. Its segmentation leaves the corpus callosum's five empty.
FASTSURFER_ROWS = [label for label in NAMES if label not in _NOT_IN_FASTSURFER]
FASTSURFER_LABELS = [label for label in FASTSURFER_ROWS if label not in CORPUS_CALLOSUM]

FLUID = [14, 15, 24, 72, *ids_of("Lateral-Ventricle", "Inf-Lat-Vent", "choroid-plexus")]
WHITE_MATTER = [77, *CORPUS_CALLOSUM, *ids_of("Cerebral-White-Matter", "WM-hypointensities")]
CORTEX = [*ids_of("Cerebral-Cortex"), *(label for label in NAMES if label >= 1000)]
HINDBRAIN = [16, *ids_of("Cerebellum-White-Matter", "Cerebellum-Cortex")]

_SPELLINGS = (
    {fold_name(name): name for name in NAMES.values()}
    | {fold_name(f"{NAMES[label]}-Proper"): NAMES[label] for label in PAIRS["Thalamus"]}
    | {  # SynthSeg's
        fold_name(f"{side} inferior lateral ventricle"): NAMES[label]
        for label, side in zip(PAIRS["Inf-Lat-Vent"], ("left", "right"), strict=True)
    }
    | {
        fold_name(f"{name} ({side})"): NAMES[label]
        for name, pair in PAIRS.items()
        for label, side in zip(pair, "LR", strict=True)
    }
)


def name_of(label: int) -> str:
    """A label that FreeSurfer's aseg and aparc lack is kept, under its number."""
    return NAMES.get(label, f"label-{label}")


def find_region(written: str) -> str | None:
    """Today's name for a region, whatever its case, punctuation or FreeSurfer version."""
    return written if re.fullmatch(r"label-\d+", written) else _SPELLINGS.get(fold_name(written))
