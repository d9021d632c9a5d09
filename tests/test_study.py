import pytest

from adlib import InputError
from adlib.study import read_study

COHORTS = "cohorts:\n  A:\n    table: a.csv\n    fastsurfer: fs/{participant_id}\n"


def test_the_paper_preset_has_the_papers_settings(write):
    study = read_study(write("preset: paper\n" + COHORTS, "s.yml"))
    training = study.training
    assert (training.epochs, training.batch_size, training.learning_rate) == (100, 6, 1e-4)
    assert (training.schedule, training.selection) == ("constant", "last")
    assert (study.network.width, study.network.voxel_mm) == (64, 1)
    assert [study.names(model)["model"] for model in study.models] == [
        "3D ResNet", "MedicalNet", "MedicalNet + DA", "3D ResNet", "MedicalNet",
        "DenseNet-121", "SVM", "XGBoost", "Random Forest", "Logistic Regression",
    ]  # fmt: skip


def test_quick_rows_are_not_called_medicalnet(write):
    study = read_study(write("preset: quick\n" + COHORTS, "s.yml"))
    assert study.names("pretrained_augmented_mri")["model"] == "Seg-pretrained + DA"


def test_an_override_keeps_the_rest_of_its_section(write):
    study = read_study(write("training: {learning_rate: 1e-2}\n" + COHORTS, "s.yml"))
    assert (study.training.learning_rate, study.training.schedule) == (0.01, "one_cycle")


def test_values_stay_as_typed(write):
    text = "\ufeffname: 007\r\npreset: Paper\r\nfolds:\r\n" + COHORTS.replace("A:", "NO:")
    study = read_study(path := write(text.replace("fastsurfer", "freesurfer"), "s.yml"))
    assert (study.name, study.preset, study.folds) == ("007", "paper", None)
    assert study.path(study.cohorts["NO"].table) == path.parent / "a.csv"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fold: 5\n" + COHORTS, "Did you mean 'folds'"),
        ("epoch: 1\n" + COHORTS, "'epochs'.*under `training:`"),
        ("folds: 1\n" + COHORTS, "folds: .*2"),
        ("training: {epochs: many}\n" + COHORTS, "training.epochs: .*'many'"),
        ("models: [vgg]\n" + COHORTS, "no model is called 'vgg'"),
        ("name: a\nname: b\n" + COHORTS, "line 2.*'name' is repeated"),
        ("name: a\n", "`cohorts` is missing"),
        ("", "not a study file"),
        (COHORTS + "    role: external\n", "nothing to train on"),
        (COHORTS + "    tabel: x\n", "Did you mean 'table'"),
        (COHORTS + "    image: {participant_id}.nii\n", "line 5.*single quotes"),
        (COHORTS.replace("fastsurfer", "segmentation"), "give `fastsurfer:` or `image:`"),
        (COHORTS + "explainers: {lead: svm}", "must be among the networks"),
        (COHORTS + "occlusion: {stride_mm: 99}", "would leave gaps"),
        ("network: {weights: w.pth}\n" + COHORTS, "pretraining: medicalnet"),
        ("preset: paper\nnetwork: {width: 8}\n" + COHORTS, "width: 64"),
    ],
)
def test_a_fault_is_named_with_its_file(write, text, message):
    with pytest.raises(InputError, match=rf"s\.yml.*{message}"):
        read_study(write(text, "s.yml"))
