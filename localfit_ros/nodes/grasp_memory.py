"""The grasp_memory node, which proposes grasps and learns from their reported outcomes.

Each ROS service wraps the method of the same name in the ROS-free class `GraspMemory`.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import faiss
from geometry_msgs.msg import PoseStamped, Vector3
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from localfit_ros import msg
from localfit_ros.declared import parameter
from localfit_ros.errors import InputError, LocalfitError
from localfit_ros.grasp.memory import GraspMemory
from localfit_ros.grasp.query.feature_index import FeatureIndex
from localfit_ros.grasp.query.recall import RecalledGrasp, RecallResult
from localfit_ros.grasp.schema import Schema
from localfit_ros.grasp.shapes.propose import Proposal
from localfit_ros.named import listed
from localfit_ros.nodes import messages
from localfit_ros.nodes.base.endpoints import OutputTopic, Service
from localfit_ros.nodes.base.node import ERROR, LATCHED, OK, WARN, Health, LocalfitNode, run
from localfit_ros.nodes.clouds import from_cloud
from localfit_ros.nodes.markers import proposal_markers, recall_markers
from localfit_ros.srv import ForgetGrasps, PredictHold, ProposeGrasps, RecallGrasp, RecordGrasp

_POLL_PERIOD = 0.25  # Seconds between checks for changes to the store by `localfit` commands.
_DRIFTS_SHOWN = 3


@dataclass(frozen=True)
class GraspMemoryParameters:
    """The grasp_memory node's ROS parameters.

    The parameters after `hand` apply only when the node creates a new grasp store.
    """

    store: str = parameter(
        "", "The SQLite file. Empty means `$ROS_HOME/localfit/<namespace>/grasps.db`."
    )
    hand: str = parameter(
        "",
        "`franka_hand`, `robotiq_2f85` or a gripper's YAML file. The store then uses point clouds.",
    )
    object_features: Sequence[str] = parameter(
        ("length", "width", "height"), "The names of the numbers that describe an object."
    )
    grasp_features: Sequence[str] = parameter(
        (), "The names of numbers that describe a grasp, besides its pose and opening."
    )
    gripper: str = parameter(
        Schema.gripper, "The gripper's name. Stores for different grippers do not merge."
    )
    link: str = parameter(Schema.link, "The link whose pose a grasp gives.")
    approach_axis: str = parameter(
        Schema.approach_axis, "The link's axis that points at the object."
    )
    half_turn_symmetric: bool = parameter(
        Schema.half_turn_symmetric, "Half a turn about the approach axis gives the same grasp."
    )
    object_tolerance: float = parameter(
        Schema.object_tolerance,
        "Objects whose features differ by less than this fraction count as the same.",
        0.0001,
        0.5,
    )


class GraspMemoryNode(LocalfitNode[GraspMemoryParameters]):
    """Offers services to propose, recall, score, record and forget grasps.

    The grasp attempts are kept in one SQLite file, which the node locks against other nodes.
    """

    PROPOSE = Service("~/propose", ProposeGrasps)
    RECALL = Service("~/recall", RecallGrasp)
    PREDICT_HOLD = Service("~/predict_hold", PredictHold)
    RECORD = Service("~/record", RecordGrasp)
    FORGET = Service("~/forget", ForgetGrasps)
    MARKERS = OutputTopic("~/markers", MarkerArray)

    memory: GraspMemory

    def __init__(self) -> None:
        super().__init__("grasp_memory", GraspMemoryParameters)
        self._store_error = ""
        self._markers = self.advertise(self.MARKERS, LATCHED)

    def start(self) -> None:
        super().start()
        # The services come last, so that a client that has found one gets a prompt answer.
        self.serve(self.PROPOSE, self._propose)
        self.serve(self.RECALL, self._recall)
        self.serve(self.PREDICT_HOLD, self._predict_hold)
        self.serve(self.RECORD, self._record)
        self.serve(self.FORGET, self._forget)

    def load(self) -> None:
        faiss.omp_set_num_threads(1)
        described = asdict(self.parameters)
        if "," in "".join(described["object_features"] + described["grasp_features"]):
            raise InputError("A feature's name has a comma: give a list, such as [length, width].")
        path = Path(described.pop("store") or self.home() / "grasps.db").expanduser().absolute()
        hand = described.pop("hand")
        self.memory = GraspMemory(path, Schema(**described), hand=hand, claim=True)
        self.memory.warm_up()
        self.every(_POLL_PERIOD, self._poll)
        index = self.memory.index
        self.get_logger().info(
            f"Grasp store: {path} ({len(index)} grasps; object features: "
            f"{listed(index.schema.object_features)})"
        )
        if (behind := round(self.memory.store.now() - time.time())) > 0:
            self.get_logger().warning(
                f"This host's clock reads {behind} s earlier than when the last grasp was stored. "
                "Until it catches up, new grasps are dated just after that one."
            )

    def health(self) -> Health:
        index = self.memory.index
        details: dict[str, object] = {"store": self.memory.store.path, "grasps": len(index)}
        if isinstance(index, FeatureIndex):
            details["search"] = "exact" if index.neighbours.exact else "IVF"
            details["neighbour recall"] = f"{index.neighbours.recall:.3f}"
        if self._store_error:
            return Health(ERROR, self._store_error, details)
        if drifts := self.memory.drift():
            details["drifting objects"] = sum(drift.part is not None for drift in drifts)
            sentences = [drift.describe() for drift in drifts[:_DRIFTS_SHOWN]]
            return Health(WARN, " ".join(sentences), details)
        return Health(OK, "Ready.", details)

    def finish(self) -> None:
        if not self.fault:
            self.memory.close()

    def _poll(self) -> None:
        try:
            self.memory.refresh(wait=False)
            self._store_error = ""
        except LocalfitError as error:
            self._store_error = str(error)

    def _propose(self, request: ProposeGrasps.Request, response: ProposeGrasps.Response) -> None:
        header, towards = request.cloud.header, request.approach_direction
        if request.obstacles.width and request.obstacles.header.frame_id != header.frame_id:
            raise InputError(
                f"The obstacles are in the frame {request.obstacles.header.frame_id!r}, and the "
                f"cloud in {header.frame_id!r}: give both in one."
            )
        found = self.memory.propose(
            from_cloud(request.cloud, "cloud"),
            support_plane=request.support.tolist(),
            obstacles=from_cloud(request.obstacles, "cloud of obstacles"),
            approach_direction=(towards.x, towards.y, towards.z),
            max_approach_angle=request.max_approach_angle,
            max_grasps=request.max_grasps,
        )
        schema, code = found.scene.schema, msg.Status.OK if found else msg.Status.NO_GRASP
        response.status = msg.Status(code=code, message=found.remark())
        response.grasps = [_proposed(grasp, header) for grasp in found]
        response.known, response.object_label, response.link = found.known, found.label, schema.link
        response.approach_axis = Vector3(**{schema.approach_axis: 1.0})
        self._markers.publish(proposal_markers(found, header.frame_id))

    def _recall(self, request: RecallGrasp.Request, response: RecallGrasp.Response) -> None:
        towards, header = request.approach_direction, request.object_pose.header
        found = self.memory.recall(
            _object(request),
            object_pose=messages.from_pose(request.object_pose.pose),
            max_grasps=request.max_grasps,
            exclude_ids=request.exclude_ids,
            symmetries=_symmetries(request),
            approach_direction=(towards.x, towards.y, towards.z),
            max_approach_angle=request.max_approach_angle,
            allow_unfamiliar=request.allow_unfamiliar,
        )
        schema = self.memory.index.schema
        response.status = _recall_status(found, request.allow_unfamiliar)
        response.grasps = [_recalled(grasp, header) for grasp in found.grasps]
        for field in ("familiar", "distance", "limit", "blame", "object_label"):
            setattr(response, field, getattr(found, field))
        response.gripper, response.link = schema.gripper, schema.link
        self._markers.publish(recall_markers(found.grasps, header.frame_id, schema.approach_axis))

    def _predict_hold(self, request: PredictHold.Request, response: PredictHold.Response) -> None:
        candidates = [messages.from_grasp(grasp) for grasp in request.candidates]
        found = self.memory.predict_hold(_object(request), candidates, _symmetries(request))
        response.predictions = [msg.HoldPrediction(**one._asdict()) for one in found]

    def _record(self, request: RecordGrasp.Request, response: RecordGrasp.Response) -> None:
        by_id = request.proposal_id
        response.id, response.duplicate = self.memory.record(
            by_id or messages.from_grasp(request.grasp),
            request.held,
            None if by_id else _object(request),
            label=request.object_label,
            stamp=messages.seconds(request.stamp) or None,
            request_key=request.request_key,
        )

    def _forget(self, request: ForgetGrasps.Request, response: ForgetGrasps.Response) -> None:
        before = messages.seconds(request.before) or None
        response.forgotten = self.memory.forget(request.ids, request.object_label, before)


def _object(
    request: RecallGrasp.Request | PredictHold.Request | RecordGrasp.Request,
) -> dict[str, float]:
    return messages.from_features(request.object_features, "object feature")


def _symmetries(request: RecallGrasp.Request | PredictHold.Request) -> list[Sequence[float]]:
    return [messages.from_quaternion(turn) for turn in request.symmetries]


def _recalled(found: RecalledGrasp, header: Header) -> msg.RecalledGrasp:
    fields = found._asdict() | _pose_and_cost(found, header)
    return msg.RecalledGrasp(**fields | {"grasp": messages.to_grasp(found.grasp)})


def _proposed(found: Proposal, header: Header) -> msg.ProposedGrasp:
    fields = found._asdict() | _pose_and_cost(found, header)
    del fields["values"]
    return msg.ProposedGrasp(proposal_id=fields.pop("id"), **fields)


def _pose_and_cost(found: Proposal | RecalledGrasp, header: Header) -> dict[str, object]:
    """Return a grasp's `pose` and `cost` message fields, as MoveIt Task Constructor uses them.

    The pose is a PoseStamped with `header`. The cost is the negative logarithm of the grasp's
    success probability.
    """
    pose = PoseStamped(header=header, pose=messages.to_pose(list(found.pose)))
    return {"pose": pose, "cost": -math.log(found.hold_probability)}


def _recall_status(found: RecallResult, allow_unfamiliar: bool) -> msg.Status:
    """Return the Status message for a `~/recall` response, given the search result `found`.

    The code is UNFAMILIAR if no stored object resembles the requested one, unless
    `allow_unfamiliar` is set. Otherwise it is NOTHING_TO_RECALL if no grasp was found, or OK. The
    text gives the reason.
    """
    code, message = msg.Status.OK, ""
    if found.blame:
        code = msg.Status.OK if allow_unfamiliar else msg.Status.UNFAMILIAR
        message = (
            f"No stored object is like this one: the nearest is {found.distance:.3g} away, the "
            f"limit is {found.limit:.3g}, and {found.blame} differs most."
        )
    if code == msg.Status.OK and not found.grasps:
        code = msg.Status.NOTHING_TO_RECALL
        why = "no stored grasp has held"
        if found.familiar or found.blame:
            why = (
                "every grasp that held on a similar object is excluded or approaches the wrong way"
            )
        message = f"Nothing to recall: {why}."
    return msg.Status(code=code, message=message)


def main() -> None:
    """Run the node until it is shut down."""
    run(GraspMemoryNode)


if __name__ == "__main__":
    main()
