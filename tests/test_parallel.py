import gc
import io
from threading import Thread

import numpy as np

import adlib.parallel  # noqa: F401


def test_an_array_loads_though_another_thread_loads_one_during_a_collection():
    np.save(file := io.BytesIO(), np.ones(1, [(name, "f4", (2, 2)) for name in "abcd"]))
    others = []

    def load():
        return np.load(io.BytesIO(file.getvalue()))["d"].sum()

    def interrupt(*_):
        if len(others) < 200:
            others.append(Thread(target=load))
            others[-1].start()
            others[-1].join(0.005)

    thresholds = gc.get_threshold()
    gc.callbacks.append(interrupt), gc.set_threshold(20, 10**6, 10**6)
    try:
        found = [load() for _ in range(20)]
    finally:
        gc.callbacks.remove(interrupt), gc.set_threshold(*thresholds)
    assert found == [4] * 20 and others
