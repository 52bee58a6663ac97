"""LWPR: accuracy on the tasks of the authors' C library, time for a step, and memory."""

import os
import time

import numpy as np

from bench.measure import DATA, megabytes, need_data
from localfit_ros.learn import LWPRRegressor
from localfit_ros.learn.lwpr.fields import ReceptiveFields

METHODS = ("ridge", "pls")


def cross(points):
    x, y = points.T**2
    return np.max([np.exp(-10 * x), np.exp(-50 * y), 1.25 * np.exp(-5 * (x + y))], axis=0)


def cross_samples(random, count):
    points = random.uniform(-1, 1, (count, 2))
    return points, cross(points) + random.uniform(-0.05, 0.05, count)


GRID = np.stack(np.meshgrid(*2 * [np.linspace(-1, 1, 41)]), axis=-1).reshape(-1, 2)


def on_cross(inputs, seed, **settings):
    random = np.random.default_rng(seed)
    points, values = cross_samples(random, 20_000)
    turn = np.linalg.qr(random.normal(size=(inputs, inputs)))[0][:2] if inputs > 2 else np.eye(2)
    model = LWPRRegressor(**settings).fit(points @ turn, values)
    return 1 - model.score(GRID @ turn, cross(GRID)), len(model.fields_)


def time_steps(title, method, width, points, targets):
    """Learn the rows twice, and take the CPU time of the second pass, which load affects less."""
    fields = ReceptiveFields(21, 7, width=width, method=method)
    fields.update_all(points, targets)
    times = []
    for x, y in zip(points, targets, strict=True):
        start = time.thread_time()
        fields.predict(x)
        fields.update(x, y)
        times.append(time.thread_time() - start)
    median, slow = 1e6 * np.quantile(times, [0.5, 0.99])
    print(
        f"Predict and update, 21 inputs, 7 outputs, {title}, {method}, {len(fields)} fields: "
        f"median {median:.0f} us, 99th percentile {slow:.0f} us (a 500 Hz cycle is 2000)"
    )


for inputs, their_error, their_count in ((2, 0.020, 59), (10, 0.031, 55)):
    print(f"Cross in {inputs} inputs, 5 seeds (C library: {their_error:.3f}, {their_count} fields)")
    for method in METHODS:
        for cap in (their_count, 100, 500):
            runs = [on_cross(inputs, seed, method=method, max_fields=cap) for seed in range(5)]
            errors, counts = np.transpose(runs)
            print(
                f"  {method}, cap {cap}: nMSE {errors.mean():.4f}, worst {errors.max():.4f}, "
                f"at most {counts.max():.0f} fields"
            )

random, model = np.random.default_rng(0), LWPRRegressor()
for batch in range(1, 101):
    model.partial_fit(*cross_samples(random, 10_000))
    if batch in (10, 50, 100):
        print(
            f"Cross after {batch * 10_000:,} samples: {megabytes(os.getpid()):.1f} MB, "
            f"{len(model.fields_)} fields, nMSE {1 - model.score(GRID, cross(GRID)):.4f}"
        )

for method in METHODS:  # The worst case: most fields overlap at every sample.
    time_steps("noise", method, 2, random.normal(size=(4000, 21)), random.normal(size=(4000, 7)))

need_data()
table = np.loadtxt(DATA / "sarcos" / "sarcos.csv", delimiter=",", skiprows=1)
(states, torques), (new_states, new_torques) = (
    np.hsplit(rows, [21]) for rows in (table[:3559], table[3579:])
)
print("SARCOS, one pass (C library: 0.33 with 1,598 fields; batch LWR: 0.143)")
for method in METHODS:
    for rows in (len(states), 1):
        model = LWPRRegressor(method=method)
        for start in range(0, len(states), rows):
            model.partial_fit(states[start : start + rows], torques[start : start + rows])
        evidence = model.explain(new_states)
        inside = np.abs(evidence.prediction - new_torques) <= evidence.error_bar
        print(
            f"  {method}, {rows} at once: nMSE {1 - model.score(new_states, new_torques):.3f}, "
            f"{len(model.fields_)} fields, {evidence.answered.mean():.1%} answered, "
            f"{inside.mean():.1%} inside the error bar"
        )
for method in METHODS:
    time_steps("SARCOS", method, 1.2, (states - states.mean(axis=0)) / states.std(axis=0), torques)
