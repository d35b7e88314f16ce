"""Workers build NumPy arrays, and print what tracemalloc says of each."""
import json
import multiprocessing
import sys
import tracemalloc

import numpy as np


def work(rows):
    tracemalloc.start(20)
    ones = np.ones((rows, 1000))
    zeros = np.zeros((rows, 500), dtype=np.int32)
    joined = np.concatenate([ones, ones])
    found = [([frame.lineno for frame in trace.traceback if frame.filename == __file__][-1], trace.size)
             for trace in tracemalloc.take_snapshot().traces if trace.size >= 500_000]
    tracemalloc.stop()
    del zeros, joined
    return found


if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        print(json.dumps(sum(pool.map(work, [500, 700]), [])))
