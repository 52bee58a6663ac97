"""Features that tell the outcome so well that they were probably measured after the grasp."""

import numpy as np
from scipy.stats import rankdata

from localfit_ros.grasp.outcomes import Outcomes

_TOO_GOOD = 0.98  # The area under the ROC curve of one feature alone.
_FEWEST = 8  # Of holds, and of slips. Fewer can be parted by luck.


def leak_notes(outcomes: Outcomes) -> list[str]:
    """A warning for each such feature."""
    schema, notes = outcomes.schema, []
    if schema.hand:
        return []  # All of its features come from the cloud.
    for name, values in zip(
        schema.columns[: schema.opening_column], outcomes.values.T, strict=False
    ):
        held = outcomes.held[np.isfinite(values)]
        holds, slips = held.sum(), (~held).sum()
        if min(holds, slips) < _FEWEST:
            continue
        ranks = rankdata(values[np.isfinite(values)])
        area = (ranks[held].sum() - holds * (holds + 1) / 2) / (holds * slips)
        if max(area, 1 - area) >= _TOO_GOOD:
            notes.append(
                f"{name!r} alone tells holds from slips (AUROC {max(area, 1 - area):.3f}), so it "
                "is a likely leak. If it is measured after the grasp, a planner cannot know it: "
                "import into a new store, and name the features without it."
            )
    return notes
