from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adlib import InputError
from adlib.data.splits import make_splits
from adlib.study import Study


def study_of(own_ids=False, folder="y", **settings):
    cohort = {"table": "t.csv", "fastsurfer": "x"}
    cohorts = {
        "A": cohort,
        "B": cohort | {"role": "external", "own_ids": own_ids, "fastsurfer": folder},
    }
    return Study(cohorts=cohorts, file=Path("s.yml"), **settings)


def scans_of(ad, cn, cohort="A", prefix="p", split=None):
    people = [(f"{prefix}{n}", "AD" if n < ad else "CN", 1 + n % 3) for n in range(ad + cn)]
    rows = [(person, diagnosis) for person, diagnosis, visits in people for _ in range(visits)]
    return pd.DataFrame(rows, columns=["participant_id", "diagnosis"]).assign(
        cohort=cohort, split=split
    )


@given(st.integers(5, 40), st.integers(5, 40), st.none() | st.integers(2, 5), st.integers(0, 99))
def test_everyone_is_in_one_split_of_each_fold_and_classes_are_spread(ad, cn, folds, seed):
    scans = scans_of(ad, cn)
    splits = make_splits(study_of(folds=folds, seed=seed), scans)
    assert not splits.duplicated(["participant_id", "fold"]).any()
    assert len(splits) == (ad + cn) * (folds or 1)
    tested = splits[splits.split == "test"].merge(scans.drop_duplicates(), on="participant_id")
    for diagnosis, total in (("AD", ad), ("CN", cn)):
        sizes = tested[tested.diagnosis == diagnosis].groupby("fold").size()
        assert (abs(sizes - total / (folds or 5)) < 1).all()
    if folds:
        assert sorted(tested.participant_id) == sorted(scans.participant_id.unique())


def test_only_the_seed_moves_people():
    scans, external = scans_of(20, 20), scans_of(3, 3, "B", "q")
    alone = make_splits(study_of(), scans)
    together = make_splits(study_of(), pd.concat([external, scans[::-1]]))
    assert together[together.cohort == "A"].reset_index(drop=True).equals(alone)
    assert set(together[together.cohort == "B"].split) == {"test"}
    assert not make_splits(study_of(seed=1), scans).equals(alone)


def test_a_stated_split_is_kept_as_it_is():
    scans = scans_of(2, 2)
    stated = {"p0": "train", "p1": "test", "p2": "test", "p3": "train"}
    scans["split"] = scans.participant_id.map(stated)
    assert make_splits(study_of(), scans).set_index("participant_id").split.to_dict() == stated
    with pytest.raises(InputError, match="conflicts with `folds:`"):
        make_splits(study_of(folds=2), scans)


def test_a_person_in_two_cohorts_is_refused_unless_ids_are_the_cohorts_own():
    both = pd.concat([scans_of(3, 3), scans_of(1, 0, "B")])
    with pytest.raises(InputError, match="'p0' is in more than one cohort"):
        make_splits(study_of(), both)
    assert len(make_splits(study_of(own_ids=True), both)) == 7
    numbered = both.assign(participant_id=both.participant_id.str.replace("p", "sub-"))
    assert len(make_splits(study_of(), numbered)) == 7
    with pytest.raises(InputError, match="'sub-0' is in more than one cohort"):
        make_splits(study_of(folder="x"), numbered)


@pytest.mark.parametrize(("ad", "message"), [(0, "has no AD"), (3, "too few to split")])
def test_too_few_people_are_refused(ad, message):
    with pytest.raises(InputError, match=message):
        make_splits(study_of(folds=5), scans_of(ad, 9))
