import gc
import time

import numpy as np

from adlib.parallel import map_in_threads


def test_threads_load_arrays_though_collections_interrupt_them(tmp_path):
    np.save(path := tmp_path / "a.npy", np.ones(1, [(name, "f4", (2, 2)) for name in "abcd"]))

    def load(depth):
        return load(depth - 1) if depth else np.load(path)["d"].sum()

    def yield_to_others(*_):
        time.sleep(1e-5)

    thresholds = gc.get_threshold()
    gc.callbacks.append(yield_to_others), gc.set_threshold(20, 10**6, 10**6)
    try:
        found = map_in_threads(load, list(range(8)) * 20, description="Loading", waiting=4)
    finally:
        gc.callbacks.remove(yield_to_others), gc.set_threshold(*thresholds)
    assert found == [4] * 160
