"""The methods, written from the settings that ran."""

from itertools import chain
from pathlib import Path

import yaml

from adlib.pipeline.inputs import input_form
from adlib.pipeline.performance import fitted_models
from adlib.pipeline.run import Run
from adlib.pipeline.volumetric import has_volumes
from adlib.report import explainers, findings, group_maps, verdicts
from adlib.report.wording import count, listed
from adlib.rows import DENSENET, ROWS

# The terms of OASIS ask for this credit beside any result.
_OASIS_1 = (
    "Data were provided in part by OASIS-1: Cross-Sectional: Principal Investigators: D. Marcus, "
    "R. Buckner, J. Csernansky, J. Morris; P50 AG05681, P01 AG03991, P01 AG026276, R01 AG021910, "
    "P20 MH071616, U24 RR021382."
)
_TOOLS = {".deep.": "FastSurfer", "aseg.mgz": "a FreeSurfer or FastSurfer reconstruction"}
_STABLE = "Only people whose recorded diagnoses were all AD, or all CN, took part."
_MODEL_FREE = (
    "A central blob, the image's edges and the brain's outline were scored in the same way."
)
_TEMPLATE = (
    "The template is the McConnell Brain Imaging Centre's ICBM152 2009a, and the atlas is "
    "FreeSurfer's Desikan–Killiany."
)


def data_credits(run: Run) -> list[str]:
    stated = [cohort.credit for cohort in run.study.cohorts.values() if cohort.credit]
    oasis = run.scans.participant_id.str.match(r"OAS1_\d{4}|sub-OASIS1").any()
    template = run.study.source == "simulated" or run.study.networks or run.scans.atlas_based.any()
    return list(dict.fromkeys([*stated, *[_OASIS_1] * int(oasis), *[_TEMPLATE] * bool(template)]))


def sections(run: Run) -> dict[str, list[str]]:
    """The paragraphs under each heading. What did not run has none."""
    written = {
        "Participants": [findings.study_size(run), _STABLE, *findings.left_out(run)],
        "Regions": [_segmented(run), _preparation(run)],
        "Networks": _networks(run),
        "Volumetric models": [_volumetric(run)],
        "Evaluation": [_evaluation(run)],
        "Disease focus": _focus(run),
        "Group maps": group_maps.atrophy_method(run),
        "Data credits": data_credits(run),
    }
    text = " ".join(chain.from_iterable(written.values()))
    return written | {"References": _references(text)}


def _references(text: str) -> list[str]:
    """The works behind whatever the text names."""
    works = yaml.safe_load(Path(__file__).with_name("references.yml").read_bytes())
    return sorted(work for term, work in works.items() if term.lower() in text.lower())


def _volumetric(run: Run) -> str:
    models = [ROWS[model].name for model in fitted_models(run) if not ROWS[model].is_network]
    if not has_volumes(run):
        return ""
    sentences = [
        f"{findings.volumes(run)} Features were matched by name, and ranked by their mutual "
        "information with the diagnosis in the training set."
    ]
    if models:
        sentences.append(
            f"{listed(models)} had the default settings of scikit-learn or their own library. "
            "Missing values took the training median, and features were standardised on the "
            "training set."
        )
    if "SVM" in models:
        sentences.append(
            "The SVM has a radial kernel. Its score is the logistic function of its decision "
            "value, and so is not a calibrated probability."
        )
    return " ".join(sentences)


def _focus(run: Run) -> list[str]:
    study = run.study
    if not study.networks:
        return []
    made = (
        "Maps are of the predicted class, in evaluation mode. Saliency is the absolute gradient of "
        "its logit, and the greater of two input channels counts. "
    ) * (study.first_method == "saliency")
    pooled = "Each scan was explained by the fold that did not train on it. " * bool(study.folds)
    return [
        f"{made}{pooled}Each map was scaled to [0, 1] and interpolated onto its scan's own "
        "segmentation. Regions were ranked by the mean of their medians, among the true positives "
        f"and among the true negatives. The DF score is the mean score of both lists' top "
        f"{study.focus.top}: 2 for a core AD region, 1 for one of some change and 0 otherwise. "
        "Regions tied for the last place share it, and constant maps were left out.",
        *explainers.settings(run),
        " ".join([*verdicts.controls_run(run), _MODEL_FREE, verdicts.plan(run)]),
    ]


def _networks(run: Run) -> list[str]:
    study, training = run.study, run.study.training
    if not study.networks:
        return []
    if study.audit:
        given = (
            "through the user's own preprocessing" if study.audit.preprocess else "as it is stored"
        )
        return [
            "The maps were made by another tool, and count by their size whatever their sign."
            if study.audit.maps
            else f"The network was trained elsewhere. It took each scan {given}."
        ]
    rate = "a constant" if training.schedule == "constant" else "one cycle up to a"
    kept = "last epoch" if training.selection == "last" else "epoch of lowest validation loss"
    refit = "Batch-normalisation statistics were then measured again on training scans. "
    refit *= training.batch_norm == "refit"
    paragraphs = [
        f"Networks were trained for {count(training.epochs, 'epoch')} with cross-entropy and Adam, "
        f"in batches of {training.batch_size}, with {rate} learning rate of "
        f"{training.learning_rate:g}. {refit}The {kept} was tested."
    ]
    if study.networks != [DENSENET]:
        paragraphs += _resnets(run)
    if DENSENET in study.networks:
        paragraphs.append(_densenet(run))
    return paragraphs


def _densenet(run: Run) -> str:
    form, width = input_form(run, DENSENET), run.study.densenet.width
    placed = (
        "moved rigidly onto the ICBM152 template, by the centres of its regions,"
        if form.aligned
        else "centred, without registration,"
    )
    return (
        f"The DenseNet is MONAI's 3D DenseNet-121, with {width} channels in its stem and a growth "
        f"rate of {max(width // 2, 1)} (the full size is 64 and 32). Each brain was {placed} in a "
        f"grid of {_shape(form.grid or form.box)} voxels of 2 mm, scaled to [0, 1], and resized to "
        f"{_shape(form.box)}. The second paper gives no depth and no training settings."
    )


def _shape(sizes: tuple[int, ...]) -> str:
    return " × ".join(map(str, sizes))


def _segmented(run: Run) -> str:
    if run.study.source == "simulated":
        return "The scans and their regions were simulated, from the template and the atlas."
    names = run.scans.segmentation[~run.scans.atlas_based].map(lambda path: path.name)
    tools = names.map(lambda name: next((t for part, t in _TOOLS.items() if part in name), None))
    return " ".join(
        f"The regions of {cohort} came from {listed(found.dropna().unique())}."
        if found.notna().all()
        else f"The regions of {cohort} were supplied with its scans."
        for cohort, found in tools.groupby(run.scans.cohort, sort=False)
    )


def _preparation(run: Run) -> str:
    if not run.scans.atlas_based.any():
        return ""
    return (
        "Raw scans were skull-stripped with deepbet, corrected with N4, and moved rigidly onto the "
        "ICBM152 template. The Desikan–Killiany atlas, relabelled to FastSurfer's regions, was "
        "carried onto each by an affine and a demons registration in SimpleITK. Each voxel then "
        "took its most probable region, given that atlas and the scan's own tissue intensities."
    )


def _resnets(run: Run) -> list[str]:
    study = run.study
    paragraphs = [
        "For the ResNets, each scan was masked to its brain, standardised to zero mean and unit "
        f"variance over that brain, resampled to {run.voxel_mm:g} mm, and centred in a box of "
        f"{_shape(run.box)} voxels that holds every brain. Scans were not registered. As an input, "
        "a segmentation is one channel, scaled to [0, 1] by label rank.",
        f"The ResNet is MedicalNet's 3D ResNet-10 with {study.network.width} channels in its "
        "stem (the first paper has 64).",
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


def _evaluation(run: Run) -> str:
    study = run.study
    if study.audit:
        return (
            "Everyone was tested, unless a cohort's table gave a split. A scan is called AD at a "
            f"probability of 0.5 or more. Intervals come from {study.bootstrap:,} resamples of "
            "people."
        )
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
