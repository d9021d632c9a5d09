import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phantoms import phantom
from scipy import ndimage

from adlib import InputError, region_medians
from adlib.data.headers import read_header
from adlib.data.images import read_image, read_labels
from adlib.data.scans import Scan, network_input, read_scan

DATA = np.arange(4 * 5 * 6, dtype=np.float32).reshape(4, 5, 6)


def saved(path, data, affine=None, codes=None):
    image = nib.Nifti1Image(data, np.eye(4) if affine is None else affine)
    if codes:
        turn = nib.orientations.ornt_transform(
            nib.io_orientation(image.affine), nib.orientations.axcodes2ornt(codes)
        )
        image = image.as_reoriented(turn)
    nib.save(image, path)
    return path


def test_a_fourth_axis_of_one_and_any_byte_order_are_read(tmp_path):
    nib.save(nib.MGHImage(DATA.astype(np.int16), np.eye(4)), tmp_path / "a.mgz")
    for path in (tmp_path / "a.mgz", saved(tmp_path / "b.nii", DATA[..., None])):
        volume = read_image(path)
        assert volume.data.dtype.isnative
        np.testing.assert_array_equal(volume.data, DATA)


def test_labels_are_rounded_only_when_nearly_whole():
    assert read_labels(nib.Nifti1Image(np.full((2, 2, 2), 2.99995), np.eye(4))).data.min() == 3
    with pytest.raises(InputError, match="nearest-neighbour"):
        read_labels(nib.Nifti1Image(np.full((2, 2, 2), 2.5), np.eye(4)))


@pytest.mark.parametrize(
    ("data", "message"),
    [(np.ones((4, 4, 4, 2)), "one 3D volume"), (np.full((2, 2, 2), np.nan), "NaN")],
)
def test_bad_voxels_are_refused(tmp_path, data, message):
    with pytest.raises(InputError, match=rf"x\.nii.*{message}"):
        read_image(saved(tmp_path / "x.nii", data))


def test_an_unknown_left_and_right_is_refused(tmp_path):
    nib.save(nib.Nifti1Image(DATA, None), tmp_path / "unset.nii")
    mirrored = nib.Nifti1Image(DATA, np.eye(4))
    mirrored.set_qform(np.diag([-1, 1, 1, 1]), code=1)
    for source in (tmp_path / "unset.nii", mirrored):
        with pytest.raises(InputError, match="left and right are unknown"):
            read_image(source)


@pytest.mark.parametrize("suffix", ["nii", "nii.gz", "mgz"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.7])
def test_a_truncated_file_is_refused(tmp_path, suffix, kept):
    path = saved(tmp_path / f"x.{suffix}", phantom(np.random.default_rng(0), 0)[0])
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(InputError, match="not a whole NIfTI or MGZ"):
        read_image(path)


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    header = nib.Nifti1Header()
    header.set_data_shape((3000, 3000, 3000))
    header.set_data_offset(352)
    (tmp_path / "x.nii").write_bytes(header.binaryblock + bytes(4))
    with pytest.raises(InputError, match="past the limit"):
        read_image(tmp_path / "x.nii")


@pytest.mark.parametrize("codes", ["LIA", "PSR", "SLP"])
def test_axis_order_on_disk_changes_nothing(tmp_path, codes):
    image, labels = phantom(np.random.default_rng(0), 1)
    plain = read_scan(saved(tmp_path / "i.nii", image), saved(tmp_path / "l.nii", labels))
    turned = read_scan(
        saved(tmp_path / "i2.nii", image, codes=codes),
        saved(tmp_path / "l2.nii", labels, codes="LAS"),
    )
    for field in ("image", "labels", "brain", "affine"):
        np.testing.assert_array_equal(getattr(turned, field), getattr(plain, field))


def test_an_image_on_another_grid_is_brought_to_the_segmentations(tmp_path):
    _, labels = phantom(np.random.default_rng(0), 1)
    x_in_mm = np.indices((50, 60, 50))[0] * 0.5 + 1
    image = saved(tmp_path / "i.nii", x_in_mm, np.diag([0.5, 0.5, 0.5, 1]))
    scan = read_scan(image, saved(tmp_path / "l.nii", labels))
    world = nib.affines.apply_affine(scan.affine, np.argwhere(scan.brain))
    np.testing.assert_allclose(scan.image[scan.brain], world[:, 0] + 1, atol=1e-4)


def test_files_that_do_not_belong_together_are_refused(tmp_path):
    image, labels = phantom(np.random.default_rng(0), 1)
    segmentation = saved(tmp_path / "l.nii", labels)
    far = saved(tmp_path / "far.nii", image, nib.affines.from_matvec(np.eye(3), [90, 0, 0]))
    with pytest.raises(InputError, match=r"far\.nii: it covers only 0%"):
        read_scan(far, segmentation)
    with pytest.raises(InputError, match="this is the segmentation"):
        read_scan(segmentation, segmentation)
    with pytest.raises(InputError, match="are FreeSurfer labels"):
        read_scan(segmentation, saved(tmp_path / "t1.nii", image.astype(np.uint8)))


@pytest.mark.parametrize("voxel_mm", [0.7, 2.0, 3.0])
def test_resampling_keeps_things_where_they_are(voxel_mm):
    affine = nib.affines.from_matvec(np.diag([1.0, 0.8, 1.2]), [5, -7, 11])
    world = nib.affines.apply_affine(affine, np.indices((40, 50, 30)).transpose(1, 2, 3, 0))
    image = np.exp(-((world - [21, 10, 30]) ** 2).sum(-1) / 20).astype(np.float32)
    scan = Scan(image, (image > 0.1).astype(np.uint16), np.ones(image.shape, bool), affine)
    coarse = network_input(scan, voxel_mm)
    raised = Scan(coarse.image - coarse.image.min(), coarse.labels, coarse.brain, coarse.affine)
    padded = raised.padded((70, 71, 72))
    for volume, tolerance in ((padded.image, 0.1), (padded.labels, 0.7)):
        centre = nib.affines.apply_affine(padded.affine, ndimage.center_of_mass(volume))
        np.testing.assert_allclose(centre, [21, 10, 30], atol=tolerance)


def test_at_its_own_resolution_a_scan_is_only_standardised():
    brain = DATA > 20
    result = network_input(Scan(DATA, brain.astype(np.uint16), brain, np.eye(4)), 1.0).image
    np.testing.assert_allclose(result[brain], (DATA[brain] - 70) / DATA[brain].std(), atol=1e-6)
    assert not result[~brain].any()


def test_a_real_head_without_a_mask_loses_its_skull(shared):
    mri = shared / "data/oasis1-fastsurfer/OAS1_0002_MR1/mri"
    files = mri / "orig.mgz", mri / "aparc.DKTatlas+aseg.deep.mgz"
    drawn, given = read_scan(*files), read_scan(*files, mri / "mask.mgz")
    assert drawn.brain.sum() == pytest.approx(given.brain.sum(), rel=0.15)
    assert (drawn.labels > 0).sum() == 911_281


def test_a_header_in_a_file_of_its_own_is_refused(tmp_path):
    nib.save(nib.Nifti1Pair(DATA, np.eye(4)), tmp_path / "x.img")  # the store hashes one file
    with pytest.raises(InputError, match="not supported"):
        read_image(tmp_path / "x.img")


def test_an_mgz_without_an_orientation_is_refused(tmp_path):
    content = bytearray(nib.MGHImage(DATA, np.eye(4)).to_bytes())
    content[28:30] = bytes(2)  # goodRASFlag
    (tmp_path / "x.mgh").write_bytes(content)
    with pytest.raises(InputError, match="left and right are unknown"):
        read_image(tmp_path / "x.mgh")


@pytest.mark.parametrize("suffix", ["nii", "nii.gz", "mgz"])
def test_a_file_cut_short_is_found_from_its_ends(tmp_path, suffix):
    path = saved(tmp_path / f"x.{suffix}", phantom(np.random.default_rng(0), 0)[0])
    read_header(path).check_length()
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="not a whole"):
        read_header(path).check_length()


def test_labels_that_were_interpolated_and_then_rounded_are_refused(tmp_path):
    image, labels = phantom(np.random.default_rng(0), 1)
    blurred = ndimage.shift(labels, (0.3, 0.4, 0.2), order=1)
    with pytest.raises(InputError, match="nearest-neighbour"):
        read_scan(saved(tmp_path / "i.nii", image), saved(tmp_path / "l.nii", blurred))


@given(st.permutations(range(3)), st.tuples(*[st.sampled_from([-1, 1])] * 3), st.booleans())
def test_region_medians_are_the_same_in_any_axis_order(order, flips, both):
    image, labels = phantom(np.random.default_rng(0), 1)
    plain = [nib.Nifti1Image(data, np.diag([1, 2, 1.5, 1])) for data in (image, labels)]
    turned = [each.as_reoriented(np.column_stack([order, flips])) for each in plain]
    expected = region_medians(*plain)
    assert region_medians(turned[0], (turned if both else plain)[1]).equals(expected)
    assert expected["Left-Hippocampus"] == pytest.approx(
        (np.median(image[labels == 17]) - image.min()) / np.ptp(image)
    )
