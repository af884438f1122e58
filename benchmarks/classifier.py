"""The classifier's speed beside PennyLane, and with a HapMap 3 folder as argument, its quality."""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pennylane as qml

import qcore
from qcore.learning.network import Ensemble
from qcore.runs.training import network_for
from qcore.spec.classify import NetworkSpec
from timing import QCORE, best_seconds, process_cost


def loss_evaluation(qubits=8, records=650):
    rng = np.random.default_rng(0)
    rows, targets = rng.integers(3, size=(records, 2**qubits)) * 1.0, np.arange(records) % 2
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    network = network_for(NetworkSpec(ansatz={"layers": 4}), None, qubits)
    weights = rng.normal(size=network.circuit.num_parameters)
    gates = network.circuit.assign_parameters(weights)

    @qml.qnode(qml.device("default.qubit"), diff_method=None)
    def parity(states):
        qml.StatePrep(states, range(qubits)[::-1])
        for gate in gates.data:
            wires = [gates.find_bit(qubit).index for qubit in gate.qubits]
            qml.RY(*gate.params, wires) if gate.name == "ry" else qml.CNOT(wires)
        return qml.expval(qml.prod(*map(qml.Z, range(qubits))))

    def loss(means, labels):
        return np.abs((means + 1) / 2 - labels).mean()

    support, peer = np.arange(2**qubits), best_seconds(lambda: loss(parity(rows), targets))
    matrices = np.array([own.T @ own / len(own) for own in (rows[::2], rows[1::2])])
    for title, states, labels in (
        ("instance", Ensemble(rows[:, None], support, qubits, False), targets),
        ("global", Ensemble(matrices, support, qubits, True), np.arange(2)),
    ):
        ours = best_seconds(lambda s=states, y=labels: loss(network.means(weights, s), y), 30)
        gap = abs(loss(network.means(weights, states), labels) - loss(parity(rows), targets))
        times = f"{1e3 * ours:.1f} ms, PennyLane {1e3 * peer:.0f} ms, {peer / ours:.0f}x"
        print(f"{title} loss: {times}, agreeing to {gap:.0e}")


def whole_job(title, job):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "job.yaml")).write_text(json.dumps(job))
        print(title, "{:.1f} s, {:.0f} MB".format(*process_cost(QCORE, "run", str(path))))


def quality(folder):
    data = {"path": folder / "hapmap3.bed", "labels": folder / "labels.csv", "label": "african"}
    sweep = {"data.features": [64, 256], "privacy": [None, {"epsilon": 1}], "seed": range(1, 6)}
    job = {"task": "classify", "data": data | {"holdout": 0.3, "public": True}, "sweep": sweep}
    with tempfile.TemporaryDirectory() as out:
        started, rows = time.perf_counter(), qcore.run(job, out).rows
    for first in range(0, len(rows), 5):
        metrics = ("auc", "balanced_accuracy", "best_measurement_auc", "logistic_auc")
        means = {
            m: round(float(np.mean([r[m] for r in rows[first : first + 5]])), 3) for m in metrics
        }
        print(rows[first]["data.features"], rows[first]["epsilon"], means)
    print(f"{len(rows)} fits in {time.perf_counter() - started:.0f} s")


loss_evaluation()
for level in ("global", "instance"):
    snps = {"generator": {"name": "case_control_snps", "snps": 512}, "public": True, "holdout": 0.3}
    whole_job(
        f"512 SNPs, {level}:", {"task": "classify", "data": snps, "classify": {"level": level}}
    )
many = {"generator": {"name": "case_control_snps", "people": 100_000}, "name": "many"}
whole_job("100,000 x 256, private:", {"task": "release", "data": many, "privacy": {"epsilon": 1}})
if sys.argv[1:]:
    quality(Path(sys.argv[1]))
