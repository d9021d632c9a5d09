"""FreeSurfer's and FastSurfer's tables of regional volumes and intensities."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from adlib.data import regions
from adlib.data.tables import fold_name
from adlib.errors import InputError, read_text

MEASURES = ["NVoxels", "Volume_mm3", "normMean", "normStdDev", "normMin", "normMax", "normRange"]
_MEASURE = re.compile(r"Measure [^,]+, *(\w+),.*, *(\d+\.?\d*), *mm\^3")
_VOLUMES = """
    BrainSegVol BrainSegVolNotVent CortexVol lhCortexVol rhCortexVol CerebralWhiteMatterVol
    lhCerebralWhiteMatterVol rhCerebralWhiteMatterVol SubCortGrayVol TotalGrayVol
    SupraTentorialVol SupraTentorialVolNotVent MaskVol eTIV sTIV
"""
_OTHER_NAMES = {
    "eTIV": ["EstimatedTotalIntraCranialVol", "ICV", "IntraCranialVol"],
    # Segmented, by FreeSurfer 8 and SynthSeg. It is another measure than the estimated one.
    "sTIV": ["SegmentedTotalIntraCranialVol", "total intracranial"],
} | {f"{s}CerebralWhiteMatterVol": [f"{s}CorticalWhiteMatterVol"] for s in ("", "lh", "rh")}
# Today's name for each measure of the whole brain, by its folded name in any version.
WHOLE_BRAIN = {
    fold_name(written): name
    for name in _VOLUMES.split()
    for written in (name, *_OTHER_NAMES.get(name, []))
}


def read_stats(path: str | Path) -> pd.DataFrame:
    """A `.stats` file's measures, indexed by today's FreeSurfer structure names.

    Those of the whole brain, such as eTIV, are in its `attrs`.
    """
    path = Path(path)
    header, rows, whole = {}, {}, {}
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        if not line.lstrip().startswith("#"):
            rows[number] = line.split()
        elif words := line.lstrip().lstrip("#").split():
            header[words[0]] = words[1:]
            if found := _MEASURE.search(line):
                whole[WHOLE_BRAIN.get(fold_name(found[1]), found[1])] = float(found[2])
    rows = {number: row for number, row in rows.items() if row}
    columns = header.get("ColHeaders", [])
    if not {"SegId", "StructName", "Volume_mm3"} <= set(columns):
        raise InputError(
            f"{path}: no `# ColHeaders` line names SegId, StructName and Volume_mm3. Give a "
            "volume table, such as aseg+DKT.stats or aseg.stats, not a surface table."
        )
    fix = "Copy the file again, or rerun the segmentation."
    promised = header.get("NRows") or [str(len(rows))]
    if not rows or promised[0] != str(len(rows)):
        raise InputError(f"{path}: it has {len(rows)} rows, and `# NRows` is {promised[0]}. {fix}")
    measures = [name for name in columns if name not in ("Index", "SegId", "StructName")]
    table = {}
    for number, row in rows.items():
        try:
            cells = dict(zip(columns, row, strict=True))
            name = regions.NAMES.get(int(cells["SegId"]), cells["StructName"])
            values = [float(cells[measure]) for measure in measures]
        except ValueError:
            raise InputError(
                f"{path}, line {number}: expected a name and {len(columns) - 1} numbers. {fix}"
            ) from None
        if name in table or np.isinf(values).any() or float(cells["Volume_mm3"]) < 0:
            raise InputError(f"{path}, line {number}: {name} is repeated or impossible. {fix}")
        table[name] = values
    names = pd.Index(list(table), name="StructName")
    stats = pd.DataFrame(np.array(list(table.values())), names, measures)
    stats.attrs = whole
    return stats
