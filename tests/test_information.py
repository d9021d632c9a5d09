import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_selection import mutual_info_classif

from adlib.models.information import information


@given(st.integers(40, 120), st.integers(2, 5), st.integers(0, 99))
def test_mutual_information_is_scikit_learns(scans, one_case_in, seed):
    rng, is_ad = np.random.default_rng(seed), np.arange(scans) % one_case_in == 0
    values = rng.normal(is_ad[:, None] * [0, 1, 3, 2], 1, (scans, 4)) * [1, 1e4, 1e-3, 1]
    values[:, 3] = values[:, 3].round()  # ties
    found = information(values, is_ad, seed)
    expected = mutual_info_classif(values, is_ad, random_state=seed)
    np.testing.assert_allclose(found, expected, atol=1e-9)
