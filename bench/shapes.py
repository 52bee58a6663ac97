"""First tries on the YCB shapes, from one noisy view: `python -m bench.shapes [--unsealed]`.

With `--unsealed` it leaves out the seed and the families that are kept from all choices.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import count, product

import numpy as np
import pandas as pd

from bench import shape_rivals as rivals
from bench import ycb
from bench.measure import need_data
from localfit_ros.errors import InputError
from localfit_ros.grasp.outcomes import Outcomes
from localfit_ros.grasp.shapes.index import ShapeIndex
from localfit_ros.grasp.shapes.propose import ProposeOptions, propose
from localfit_ros.grasp.shapes.scene import Scene
from localfit_ros.harness.camera import depth_view
from localfit_ros.harness.objects import SCHEMA, SUPPORT
from localfit_ros.harness.picking import box_centre

OPTIONS = ProposeOptions(SUPPORT, max_grasps=1)
NOTHING = Outcomes.of(SCHEMA, np.empty(0), ())
ROUNDS, SCENES, FOLDS, SEARCHED = 12, 2, 5, 60
UNSEALED = "--unsealed" in sys.argv


def first_proposal(index, scene):
    """It, and its frame and opening; or nothing."""
    found = propose(index, scene.cloud, OPTIONS)
    if not found:
        return None, None
    return found[0], (SCHEMA.tip_frames(found[0].pose[None])[0], found[0].pre_opening)


def practise(restings, scenes, random):
    """Each in turn, in a fresh pose: our first proposal, or every other time any free grasp."""
    parts, clock = [NOTHING], count()
    for turn in range(ROUNDS):
        index = ShapeIndex(Outcomes.joined(parts))
        for scene in (resting.scene(scenes) for resting in restings):
            if (seen := look(scene.cloud)) is None:
                continue
            if turn % 2:
                proposal, grasp = first_proposal(index, scene)
                values = proposal and proposal.values[None]
            elif grasp := len((free := rivals.candidates(seen)).frames):
                one = free.rows([random.integers(grasp)])
                grasp, values = rivals.placed(seen, one, 0), seen.values(one)
            if grasp:
                held = scene.table.holds(scene.pose, *grasp)
                parts.append(
                    Outcomes.of(SCHEMA, values, held, scene.name, next(clock), views=[seen.view])
                )
    return Outcomes.joined(parts)


def look(cloud):
    try:
        return Scene(SCHEMA, cloud, SUPPORT)
    except InputError:
        return None


def some_grasp_holds(scene, random):
    """Any of a spread of free grasps, on the object as seen from all round."""
    parts = scene.table.parts_at(scene.pose)
    seen = look(np.vstack([depth_view(parts, random, 0.9, bearing) for bearing in (0, 2.1, 4.2)]))
    free = rivals.candidates(seen) if seen else None
    rows = random.permutation(len(free.frames))[:SEARCHED] if free else ()
    return any(scene.table.holds(scene.pose, *rivals.placed(seen, free, row)) for row in rows)


def first_tries(scene, indexes, forest, random):
    """A row of results, unless no grasp was found to hold there."""
    row, seen = {"name": scene.name}, look(scene.cloud)
    grasps = dict.fromkeys([*indexes, "box centre", "hand-written", "forest"])
    if seen:
        for name, index in indexes.items():
            proposal, grasps[name] = first_proposal(index, scene)
            row[f"{name} claims"] = proposal.hold_probability if proposal else 0.0
            row[f"{name} collides"] = bool(proposal) and scene.table.collides(
                scene.pose, *grasps[name]
            )
        free = rivals.candidates(seen)
        grasps["box centre"] = box_centre(seen)
        grasps["hand-written"] = rivals.best_by(rivals.hand_written, seen, free)
        grasps["forest"] = rivals.best_by(forest, seen, free)
    held = {name: bool(one) and scene.table.holds(scene.pose, *one) for name, one in grasps.items()}
    return [row | held] if any(held.values()) or some_grasp_holds(scene, random) else []


def run(seed, hidden):
    # The scenes have their own generator, so that every version of the planner meets the same ones.
    scenes, random = np.random.default_rng([seed, hidden]), np.random.default_rng([seed, hidden, 1])
    bodies = ycb.bodies(scenes if hidden else None)
    bodies = {n: one for n, one in bodies.items() if not (UNSEALED and ycb.family(n) in ycb.SEALED)}
    restings = ycb.restings(bodies, scenes)
    store, empty = practise(restings, scenes, random), ShapeIndex(NOTHING)
    cases = [("hidden mass" if hidden else "known", store, restings)]
    families = scenes.permutation(sorted(set(map(ycb.family, bodies))))
    for fold in () if hidden else np.array_split(families, FOLDS):
        others = store.rows(~np.isin([ycb.family(name) for name in store.labels], fold))
        cases.append(("new", others, [one for one in restings if ycb.family(one.name) in fold]))
    rows = []
    for case, outcomes, tested in cases:
        indexes, forest = (
            {"ours": ShapeIndex(outcomes), "empty store": empty},
            rivals.forest(outcomes),
        )
        for resting, _ in product(tested, range(SCENES)):
            found = first_tries(resting.scene(scenes), indexes, forest, random)
            rows += [{"case": case, "seed": seed} | row for row in found]
    return rows


def show(title, results):
    groups = results.drop(columns=["name", "seed"]).fillna(0).groupby("case")
    table = (100 * groups.mean()).astype(float).round(1).assign(scenes=groups.size())
    print(f"\n{title}, in %:\n{table.T.to_string()}")


if __name__ == "__main__":
    need_data()
    seeds = [seed for seed in range(3) if not (UNSEALED and seed == ycb.SEALED_SEED)]
    with ProcessPoolExecutor() as pool:
        runs = pool.map(run, *zip(*product(seeds, (False, True)), strict=True))
        results = pd.DataFrame([row for rows in runs for row in rows])
    sealed = results["name"].map(ycb.family).isin(ycb.SEALED)
    show("All scenes", results)
    if not UNSEALED:
        show("The sealed families", results[sealed])
        show("The sealed seed", results[results["seed"] == ycb.SEALED_SEED])
    print(
        "\nOurs, by seed:",
        *(100 * results.groupby(["case", "seed"])["ours"].mean()).round(1).items(),
    )
