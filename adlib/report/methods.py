"""The methods, written from the settings that ran."""

from adlib.pipeline.run import Run
from adlib.report.wording import count
from adlib.rows import ROWS

# The terms of OASIS ask for this credit beside any result.
_OASIS_1 = (
    "Data were provided in part by OASIS-1: Cross-Sectional: Principal Investigators: D. Marcus, "
    "R. Buckner, J. Csernansky, J. Morris; P50 AG05681, P01 AG03991, P01 AG026276, R01 AG021910, "
    "P20 MH071616, U24 RR021382."
)
_SIMULATION = (
    "adlib's simulator starts from the ICBM152 2009a template of the McConnell Brain Imaging "
    "Centre, and from FreeSurfer's Desikan–Killiany atlas."
)


def data_credits(run: Run) -> list[str]:
    stated = [cohort.credit for cohort in run.study.cohorts.values() if cohort.credit]
    oasis = run.scans.participant_id.str.match(r"OAS1_\d{4}|sub-OASIS1").any()
    simulated = run.study.source == "simulated"
    return list(dict.fromkeys([*stated, *[_OASIS_1] * int(oasis), *[_SIMULATION] * simulated]))


def networks(run: Run) -> list[str]:
    study, training = run.study, run.study.training
    if not study.networks:
        return ["This study trains no network."]
    rate = "a constant" if training.schedule == "constant" else "one cycle up to a"
    kept = "last epoch" if training.selection == "last" else "epoch of lowest validation loss"
    refit = "Batch-normalisation statistics were then measured again on training scans. "
    refit *= training.batch_norm == "refit"
    paragraphs = [
        "Each scan was masked to its brain, standardised to zero mean and unit variance over that "
        f"brain, resampled to {run.voxel_mm:g} mm, and centred in a box of "
        f"{' × '.join(map(str, run.box))} voxels that holds every brain. Scans were not "
        "registered. As an input, a segmentation is one channel, scaled to [0, 1] by label rank.",
        f"The network is MedicalNet's 3D ResNet-10 with {study.network.width} channels in its "
        f"stem (the paper has 64). It was trained for {count(training.epochs, 'epoch')} with "
        f"cross-entropy and Adam, in batches of {training.batch_size}, with {rate} learning rate "
        f"of {training.learning_rate:g}. {refit}The {kept} was tested.",
    ]
    if study.pretrains:
        paragraphs.append(pretraining(run))
    if any(ROWS[model].augmented for model in study.networks):
        amounts = study.augmentation
        paragraphs.append(
            f"Data augmentation (DA) rotates a scan by up to {amounts.rotation_degrees:g}° about "
            f"each axis (less for a thin slab) and crops up to {amounts.crop:.0%} from each axis. "
            f"A quarter of the scans get a grey dilation of {amounts.morphology_mm:g} mm, and "
            "another quarter an erosion. The paper gives no amounts. Nothing is flipped."
        )
    return paragraphs


def pretraining(run: Run) -> str:
    if not run.study.pretrains:
        return ""
    if run.medicalnet:
        origin = "the study's own file" if run.study.network.weights else "Hugging Face"
        return f"The MedicalNet rows start from ResNet-10 weights read from {origin}."
    return (
        "The Seg-pretrained rows stand where the paper has MedicalNet, and do not use its weights. "
        f"Their trunk first learned, for {count(run.study.network.pretraining_epochs, 'epoch')}, "
        "to segment the training scans into six broad tissue classes."
    )


def evaluation(run: Run) -> str:
    study = run.study
    folds = (
        f" Everything, pretraining included, was refitted in each of {study.folds} folds; metrics "
        "were computed within each fold and then averaged."
    )
    return (
        "People, never scans, were assigned to training, validation and test sets, within cohort "
        f"and diagnosis (seed {study.seed}) unless a cohort's table gave the split."
        f"{folds if study.folds else ''} A scan is called AD at a probability of 0.5 or more. "
        f"Intervals are 95% percentile intervals from {study.bootstrap:,} resamples of the test "
        "participants, within diagnosis."
    )
