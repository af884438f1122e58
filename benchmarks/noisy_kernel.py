"""A 200-row noisy kernel beside Aer's density-matrix simulation of each pair.

Aer is timed on a sample of pairs, in one call on the same compiled circuit and noise. qcore is
timed on rows that it has not seen, so that nothing but the compiled circuit is reused.
"""

import resource
import time

import numpy as np

from qcore import QuantumKernel

ROWS, SAMPLE = 200, 6


def timed(kernel, rows):
    started = time.perf_counter()
    return kernel(rows), time.perf_counter() - started


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    print("noise             qcore s  Aer s/pair  Aer s, all pairs  ratio  difference  peak MB")
    for noise in ("cairo_2023", "fake_fez"):
        fast, slow = (
            QuantumKernel(backend={"name": "aer", "noise": noise, "fast_route": fast}, repair=False)
            for fast in (True, False)
        )
        for kernel in (fast, slow):
            kernel(rng.uniform(-1, 1, (2, 8)))
        rows = rng.uniform(-1, 1, (ROWS, 8))
        (ours, seconds), (theirs, sampled) = timed(fast, rows), timed(slow, rows[:SAMPLE])
        per_pair = sampled / (SAMPLE * (SAMPLE - 1) / 2)
        whole = per_pair * ROWS * (ROWS - 1) / 2
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"{noise:16} {seconds:8.2f} {per_pair:11.3f} {whole:17.0f} {whole / seconds:6.0f} "
            f"{np.abs(ours[:SAMPLE, :SAMPLE] - theirs).max():11.0e} {peak:8.0f}"
        )
