import shutil
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage
from sklearn.metrics import roc_auc_score

from adlib import InputError, read_stats
from adlib.data.regions import FASTSURFER_LABELS, NAMES, ids_of
from adlib.data.simulation.folders import simulate
from adlib.data.simulation.people import EFFECTS, Person, Visit, draw_person
from adlib.data.simulation.scanner import Scanner, Simulator
from adlib.pipeline.run import check_study

AFFECTED = ids_of(*EFFECTS)
RATIOS = np.repeat([ratio for ratio, _, _ in EFFECTS.values()], 2)


@pytest.fixture(scope="module")
def twins():
    """One head in one position, without AD and with it."""
    simulator, scanner = Simulator(1.5), Scanner(contrast=1, blur_mm=0.5, noise=0, bias=0)
    healthy = Person("F", 0, [Visit("M00", 74, np.zeros(len(AFFECTED)))])
    ill = replace(healthy, visits=[Visit("M00", 74, np.log(RATIOS))])
    return [next(simulator.scan(p, scanner, np.random.default_rng(0))) for p in (healthy, ill)]


def test_regions_change_by_the_stated_amounts(twins):
    healthy, ill = (np.bincount(images.labels.ravel()) for images in twins)
    assert np.flatnonzero(healthy)[1:].tolist() == FASTSURFER_LABELS
    errors = np.log(ill[AFFECTED] / healthy[AFFECTED] / RATIOS)
    assert (
        np.abs(errors) < 0.03 + 1.5 / np.sqrt(healthy[AFFECTED])
    ).all()  # counting voxels is noisy
    assert 500 < healthy[5] * 1.5**3 < 1100  # an elderly left temporal horn


def test_nothing_far_from_the_atrophy_can_tell_the_classes_apart(twins):
    healthy, ill = twins
    far = ndimage.distance_transform_edt(~np.isin(healthy.labels, AFFECTED)) * 1.5 > 18
    assert (far & (healthy.labels > 0)).sum() > 0.25 * (healthy.labels > 0).sum()
    np.testing.assert_array_equal(ill.labels[far], healthy.labels[far])
    np.testing.assert_array_equal(ill.corrected[far], healthy.corrected[far])
    np.testing.assert_array_equal(ill.mask, healthy.mask)


def test_image_and_labels_move_together(twins):
    healthy, ill = twins
    flooded = np.isin(ill.labels, [4, 43]) & np.isin(healthy.labels, [2, 41])
    assert ill.corrected[flooded].mean() < 55 < 80 < healthy.corrected[flooded].mean()


def test_people_have_the_stated_spread_and_the_classes_overlap():
    rng, is_ad = np.random.default_rng(0), np.arange(3000) % 2 == 1
    people = [draw_person(rng, "AD" if ill else "CN") for ill in is_ad]
    volumes = np.array([p.visits[0].changes + p.log_head_volume for p in people])
    spreads = np.repeat([spread for _, spread, _ in EFFECTS.values()], 2)
    np.testing.assert_allclose(volumes[~is_ad].std(axis=0), spreads, rtol=0.08)
    assert roc_auc_score(is_ad, -volumes[:, 0]) == pytest.approx(0.9, abs=0.02)
    assert {len(person.visits) for person in people} == {1, 2, 3}


def test_a_simulated_study_goes_through_the_real_readers(simulated, tmp_path):
    study = shutil.copytree(simulated.parent, tmp_path, dirs_exist_ok=True) / "study.yml"
    study.write_text(study.read_text().replace("simulated: true", ""))
    run = check_study(study)
    assert run.study.source == "simulated"
    assert run.scans.groupby("role").participant_id.nunique().to_dict() == {
        "external": 4,
        "internal": 16,
    }
    assert run.features.shape == (len(run.scans), 700)
    scan = run.scans.iloc[-1]
    image, labels = nib.load(scan.image), np.asarray(nib.load(scan.segmentation).dataobj)
    assert nib.aff2axcodes(image.affine) == ("L", "I", "A")
    left, right = (
        nib.affines.apply_affine(image.affine, np.argwhere(labels == i)) for i in (17, 53)
    )
    assert left[:, 0].max() < right[:, 0].min()
    values = image.get_fdata()[labels == 17]
    expected = [values.size, values.size * 27, values.mean()]
    assert read_stats(scan.stats).loc[NAMES[17]].tolist()[:3] == pytest.approx(expected, abs=1e-3)
    (tmp_path / "Sim-C/SIMULATED.txt").unlink()
    with pytest.raises(InputError, match="simulated and real cohorts are mixed"):
        check_study(study)
    with pytest.raises(InputError, match="already holds files"):
        simulate(tmp_path)
