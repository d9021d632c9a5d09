"""Regions and features by the names that a clinician would use."""

import re

from adlib.data.features import region_of

_WORDS = """
    accumbens anterior callosum caudal cingulate corpus frontal inferior isthmus lateral medial
    middle occipital opercularis orbitalis orbitofrontal parietal pars pole posterior rostral
    superior temporal transverse triangularis
"""
_WORD = "|".join(sorted(_WORDS.split(), key=len, reverse=True))
_OWN_NAMES = {
    "Inf-Lat-Vent": "temporal horn",
    "VentralDC": "ventral diencephalon",
    "Accumbens-area": "nucleus accumbens",
    "Cerebellum-Cortex": "cerebellar cortex",
    "Cerebellum-White-Matter": "cerebellar white matter",
    "WM-hypointensities": "white-matter lesions",
    "non-WM-hypointensities": "grey-matter lesions",
    "Brain-Stem": "brainstem",
    "CSF": "cerebrospinal fluid",
    "3rd-Ventricle": "third ventricle",
    "4th-Ventricle": "fourth ventricle",
    "5th-Ventricle": "cavum septi pellucidi",
    "bankssts": "banks of the superior temporal sulcus",
    "unknown": "unlabelled cortex",
    "paracentral": "paracentral lobule",
    "eTIV": "intracranial volume, estimated",
    "sTIV": "intracranial volume, segmented",
    "BrainSegVol": "brain volume",
    "BrainSegVolNotVent": "brain volume without ventricles",
    "CortexVol": "cortical volume",
    "CerebralWhiteMatterVol": "white-matter volume",
    "SubCortGrayVol": "subcortical grey-matter volume",
    "TotalGrayVol": "grey-matter volume",
    "SupraTentorialVol": "supratentorial volume",
    "SupraTentorialVolNotVent": "supratentorial volume without ventricles",
    "MaskVol": "brain-mask volume",
}
_MEASURES = {
    "NVoxels": "voxel count",
    "Volume_mm3": "volume",
    "normMean": "mean intensity",
    "normStdDev": "intensity SD",
    "normMin": "lowest intensity",
    "normMax": "highest intensity",
    "normRange": "intensity range",
}
_SIDES = {"Left-": "Left", "ctx-lh-": "Left", "lh": "Left"}
_SIDES |= {"Right-": "Right", "ctx-rh-": "Right", "rh": "Right"}


def region_name(name: str, *, short: bool = False) -> str:
    """`ctx-lh-middletemporal` is Left middle temporal cortex, or for short L middle temporal."""
    prefix = next((prefix for prefix in _SIDES if name.startswith(prefix)), "")
    rest = name.removeprefix(prefix)
    words = _OWN_NAMES.get(rest) or re.sub("[-_]", " ", rest.replace("CC_", "corpus callosum, "))
    words = " ".join(re.findall(_WORD, words)) if re.fullmatch(f"({_WORD})+", words) else words
    words = words.lower() + " cortex" * (
        prefix.startswith("ctx") and not short and words[-1] == "l"
    )
    if not prefix:
        return words[0].upper() + words[1:]
    return f"{_SIDES[prefix][0]} {words}" if short else f"{_SIDES[prefix]} {words}"


def feature_name(feature: str) -> str:
    if not (region := region_of(feature)):
        return region_name(feature)
    measure = next(words for name, words in _MEASURES.items() if f"_{name}" in feature)
    return f"{region_name(region)}: {measure}"
