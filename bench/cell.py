"""A picking cell under the example planner's policy: do its predictions come true?"""

from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from support.cell import Cell, Part, Picks

SEEDS = range(20)


def run(seed):
    """Each phase's picks, and other figures, for one seed."""
    phases, cell = {}, Cell(seed)
    parts = cell.new_parts(4)
    phases["cold start, 4 parts"] = cell.run(parts, 100)
    cell.run(parts, 400)
    line = cell.new_parts(3)
    phases["new product line, 3 parts"] = cell.run(line, 100)
    cell.run(parts + line, 400)
    phases["pads wear, 98 to 58%"] = cell.run(parts + line, 800, wear=0.0005)
    figures = {"wear is reported": bool(cell.index.drift())}

    cell = Cell(seed)
    cell.run([Part()], 1000)
    phases["contents shift by 5 cm"] = cell.run([Part(balance=0.05)], 100)
    later = cell.run([Part(balance=0.05)], 200)
    slips = (1 - phases["contents shift by 5 cm"].held).sum() + (1 - later.held).sum()
    figures["slips in the 300 picks after the shift"] = slips

    picks = phases["80% beside 99%"] = Cell(seed).run(
        [Part(balance=0.05, reach=0.01, best=0.99, rest=0.8)], 200
    )
    figures["most of picks 151 to 200 use the 99% grasp"] = np.mean(picks.chance[150:] > 0.9) > 0.5

    cell = Cell(seed)
    parts = cell.new_parts(4)
    steady = [(cell.run(parts, 10), cell.index.drift()) for _ in range(1000)]
    phases["steady, 4 parts"] = picks = Picks(*np.hstack([one for one, _ in steady]))
    figures["points lost in a steady cell"] = 100 * (Part().best - picks.chance.mean())
    figures["false drift alarm"] = any(drifts for _, drifts in steady)
    return phases, figures


if __name__ == "__main__":
    runs = defaultdict(list)
    with ProcessPoolExecutor(2) as pool:
        for phases, figures in pool.map(run, SEEDS):
            for name, value in (phases | figures).items():
                runs[name].append(value)
    for name in phases:
        predicted, _, held = np.mean(runs[name], axis=2).T
        print(
            f"{name}, {len(phases[name].held)} picks: predicted {predicted.mean():.3f}, held "
            f"{held.mean():.3f}; the worst seed is {abs(predicted - held).max():.3f} off"
        )
    for name in figures:
        values = np.array(runs[name])
        told = f"mean {values.mean():.2f}, most {values.max():.2f}"
        print(
            f"{name}: {f'{values.sum()} of {len(values)} runs' if values.dtype == bool else told}"
        )
