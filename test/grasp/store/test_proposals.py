import uuid
from dataclasses import replace

import numpy as np

from localfit_ros.grasp.store.proposals import PROPOSALS_KEPT, RecentProposals
from localfit_ros.harness.objects import SCHEMA

VALUES, VIEW = np.arange(len(SCHEMA.columns), dtype=float), b"points"


def propose(recent, count=1):
    ids = [uuid.uuid4().bytes for _ in range(count)]
    recent.add(SCHEMA, dict.fromkeys(ids, VALUES), VIEW)
    return ids[0]


def test_only_the_last_proposals_are_kept(path):
    recent = RecentProposals(path)
    ids = [propose(recent, count) for count in (1, 1, PROPOSALS_KEPT - 1)]
    for kept in recent, RecentProposals(path):
        assert [bool(kept.find(SCHEMA, one)) for one in ids] == [False, True, True]


def test_a_proposal_for_another_hand_is_unknown(path):
    one = propose(recent := RecentProposals(path))
    wider = replace(SCHEMA, hand=replace(SCHEMA.hand, max_opening=0.2))
    assert recent.find(wider, one) is None
    assert RecentProposals(path).find(wider, one) is None


def test_a_damaged_file_gives_no_wrong_grasp_and_is_replaced(path):
    one, file = propose(RecentProposals(path)), path.with_name("grasps.db-proposals")
    for data in file.read_bytes().replace(VIEW, b"joints"), b"junk" * 100:
        file.write_bytes(data)
        assert RecentProposals(path).find(SCHEMA, one) is None
    later = propose(RecentProposals(path))
    assert RecentProposals(path).find(SCHEMA, later)[1] == VIEW


def test_proposals_stay_in_memory_where_no_file_can_be_written(path):
    path.with_name("grasps.db-proposals").mkdir()
    recent = RecentProposals(path)
    assert recent.find(SCHEMA, propose(recent))[1] == VIEW
