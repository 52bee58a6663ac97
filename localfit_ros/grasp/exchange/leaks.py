"""Finding features that predict the outcome so well that they were probably measured after it."""

import numpy as np
from scipy.stats import rankdata

from localfit_ros.grasp.exchange.constants import LEAK_AUROC, LEAK_MIN_OUTCOMES
from localfit_ros.grasp.outcomes import Outcomes


def leak_notes(outcomes: Outcomes) -> list[str]:
    """Return a warning for each feature that separates holds from slips almost perfectly."""
    schema, notes = outcomes.schema, []
    if schema.hand:
        return []  # With a hand, every feature is measured on the cloud, before the grasp.
    for name, values in zip(schema.features, outcomes.values.T, strict=False):
        held = outcomes.held[np.isfinite(values)]
        holds, slips = held.sum(), (~held).sum()
        if min(holds, slips) < LEAK_MIN_OUTCOMES:
            continue
        ranks = rankdata(values[np.isfinite(values)])
        area = (ranks[held].sum() - holds * (holds + 1) / 2) / (holds * slips)
        if max(area, 1 - area) >= LEAK_AUROC:
            notes.append(
                f"{name!r} alone tells holds from slips (AUROC {max(area, 1 - area):.3f}), so it "
                "is a likely leak. If it is measured after the grasp, a planner cannot know it: "
                "import into a new store, and name the features without it."
            )
    return notes
