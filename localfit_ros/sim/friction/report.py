"""What the friction simulation found, in words and plots."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple

import numpy as np
from matplotlib.figure import Figure

from localfit_ros.report import charts
from localfit_ros.report.page import Section
from localfit_ros.report.verdicts import Verdict
from localfit_ros.sim.friction.controller import VELOCITY_NOISE, Run
from localfit_ros.sim.friction.experiment import FrictionResults
from localfit_ros.sim.friction.payload import CARRIED, MASS, Payload
from localfit_ros.sim.friction.pushes import DELAY, Push
from localfit_ros.sim.friction.trials import KILL_TIME, STREAM, UNCORRECTED
from localfit_ros.sim.friction.wrong_masses import ERROR, WATCHED, WrongMasses

RECOVERED = KILL_TIME + 1.0  # By then the controller has settled without the correction.

_COLOURS = (charts.GREY, charts.ORANGE, charts.GREEN, charts.BLUE, charts.SKY)
_SMALLEST_DRAWN = 0.02  # mrad


def sections(results: FrictionResults) -> list[Section]:
    """One section for each question."""
    return [
        _tracking("With Stribeck and load friction", results.stribeck),
        _tracking("With Gazebo's own friction", results.plain),
        _holding(results),
        _losing(results.killed, results.stribeck[UNCORRECTED]),
        _straying(results.flag_delay),
        _pushing(results.pushes),
        _carrying(results.payload),
        _with_wrong_masses(results.wrong_masses, results.plain[STREAM]),
    ]


@charts.chart
def tracking_chart(figure: Figure, runs: Mapping[str, Run]) -> str:
    """Tracking error over time, one line for each run."""
    axes = figure.add_subplot()
    for (name, run), colour in zip(runs.items(), _COLOURS, strict=False):
        error = 1e3 * np.sqrt(np.mean(run.error**2, axis=1))
        axes.semilogy(run.log.time, error, color=colour, label=name)
    axes.set(xlabel="time (s)", ylabel="tracking error (mrad)", ylim=(_SMALLEST_DRAWN, None))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    charts.legend(figure)
    return "Tracking error, as the RMS over the joints, on a motion that was not fitted."


def _tracking(title: str, runs: Mapping[str, Run]) -> Section:
    ours = runs[STREAM].rms()
    table = [["correction", "RMS error (mrad)", f"times {STREAM}'s"]]
    table += [[name, f"{run.rms():.3f}", f"{run.rms() / ours:.2f}"] for name, run in runs.items()]
    headline = (
        f"{title}, tracking error goes from {runs[UNCORRECTED].rms():.1f} to {ours:.2f} mrad."
    )
    return Section(title, Verdict(headline, table), [tracking_chart(runs)])


def _holding(results: FrictionResults) -> Section:
    table = [["case", "RMS correction (N m)", "creep from the goal (mrad)", "towards it"]]
    for name, hold in results.holds.items():
        table.append([name, *(f"{value:.4f}" for value in astuple(hold))])
    headline = f"The worst joint at rest, with {VELOCITY_NOISE} rad/s of noise on its speed:"
    return Section("Holding still", Verdict(headline, table))


def _losing(killed: Run, uncorrected: Run) -> Section:
    headline = (
        f"From a second after SIGKILL of the friction node, the arm tracks to "
        f"{killed.rms(RECOVERED):.2f} mrad. Never corrected, it tracks to "
        f"{uncorrected.rms(RECOVERED):.2f}."
    )
    runs = {UNCORRECTED: uncorrected, f"node killed at {KILL_TIME} s": killed}
    return Section("Losing the node", Verdict(headline), [tracking_chart(runs)])


def _straying(delay: float) -> Section:
    headline = f"The gate's flag came {1e3 * delay:.0f} ms after the arm left known ground."
    return Section("Leaving known ground", Verdict(headline))


def _pushing(pushes: Sequence[Push]) -> Section:
    table = [["friction", "reference", "correction (N m)", "travel (rad)", "last drift (mrad)"]]
    for push in pushes:
        figures = f"{push.correction:.2f}", f"{push.travel:.2f}", f"{push.drift:.3f}"
        table.append(
            [f"{push.friction_share:.0%}", "stops" if push.reference else "none", *figures]
        )
    headline = (
        f"Pushed under gravity compensation, with {1e3 * DELAY:.0f} ms of delay, the arm ends up "
        f"drifting by at most {max(push.drift for push in pushes):.3f} mrad in half a second."
    )
    return Section("A push", Verdict(headline, table))


def _carrying(payload: Payload) -> Section:
    runs = {
        "payload, not learning": payload.frozen,
        "payload, learning": payload.learning,
        "no payload": payload.empty,
    }
    headline = (
        f"{CARRIED:.0f} s after picking up {MASS:g} kg, the node finds {payload.mass:.2f} kg. "
        f"The arm then tracks to {payload.learning.rms():.2f} mrad, at least "
        f"{payload.distance:.2f} rad from any pose that it has visited with it."
    )
    table = [["case", "RMS error (mrad)"]]
    table += [[name, f"{run.rms():.2f}"] for name, run in runs.items()]
    return Section("A payload", Verdict(headline, table), [tracking_chart(runs)])


def _with_wrong_masses(wrong: WrongMasses, right: Run) -> Section:
    runs = {UNCORRECTED: wrong.uncorrected, STREAM: wrong.corrected, "with the true URDF": right}
    headline = (
        f"With masses {ERROR:.0%} off, tracking error goes from {wrong.uncorrected.rms():.1f} to "
        f"{wrong.corrected.rms():.2f} mrad, and is {right.rms():.2f} with the true URDF. Let go "
        f"under gravity compensation, the arm drifts by {wrong.drift:.2f} mrad in {WATCHED:g} s, "
        f"and by {wrong.uncorrected_drift:.0f} without the node."
    )
    return Section("Wrong masses", Verdict(headline), [tracking_chart(runs)])
