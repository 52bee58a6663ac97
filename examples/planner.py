"""A grasp planner's loop with grasp memory: recall, predict, attempt and record.

Start grasp memory with `ros2 launch localfit_ros localfit.launch.py store:=/tmp/example.db`, and
run this beside it. `execute` pretends to be the robot, so do not point it at a store that you keep.
"""

import random
import uuid

import rclpy
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion, Vector3

from localfit_ros.msg import Features, Grasp, Status
from localfit_ros.srv import PredictHold, RecallGrasp, RecordGrasp

DOWN = Vector3(z=-1.0)
RECALLED = 3


class Memory:
    """Makes blocking calls to the services of the grasp_memory node."""

    def __init__(self, node):
        self.node = node
        services = {"recall": RecallGrasp, "predict_hold": PredictHold, "record": RecordGrasp}
        self.clients = {
            name: node.create_client(kind, f"grasp_memory/{name}")
            for name, kind in services.items()
        }
        if not all(client.wait_for_service(30) for client in self.clients.values()):
            raise SystemExit("grasp_memory is not running.")

    def call(self, name, **fields):
        """Call a service and return its reply. A request that gets no reply is sent again."""
        client = self.clients[name]
        for _ in range(3):
            future = client.call_async(client.srv_type.Request(**fields))
            rclpy.spin_until_future_complete(self.node, future, timeout_sec=10)
            if future.done():
                reply = future.result()
                if reply.status.code in (Status.BAD_REQUEST, Status.UNAVAILABLE):
                    raise SystemExit(reply.status.message)
                return reply
        raise SystemExit(f"grasp_memory does not answer {name}.")


def own_candidates(length, width, height):
    """Return the grasps that the planner would try with no memory: from above, along the box."""
    places = [Point(x=random.uniform(-0.45, 0.45) * length, z=height / 2) for _ in range(8)]
    from_above = Quaternion(x=1.0, w=0.0)
    return [Grasp(pose=Pose(position=p, orientation=from_above), opening=width) for p in places]


def best_first(votes, candidates):
    """Sort by the optimistic score. Sorting by `probability` would never look past a fair grasp."""
    return sorted(zip(votes, candidates, strict=True), key=lambda pair: -pair[0].optimistic)


def execute(grasp):
    """Stand in for your robot: return whether the grasp held, or None if it is out of reach."""
    return None if random.random() < 0.15 else abs(grasp.pose.position.x) < 0.025


def pick(memory, size, pose):
    """Attempt the best reachable grasp on a box, record the outcome, and describe it."""
    features = Features(names=["length", "width", "height"], values=size)
    recalled = memory.call(
        "recall",
        object_features=features,
        object_pose=pose,
        max_grasps=RECALLED,
        approach_direction=DOWN,
    )
    # Nothing is recalled for an unfamiliar object, so the planner always adds its own grasps.
    candidates = [found.grasp for found in recalled.grasps] + own_candidates(*size)
    votes = memory.call("predict_hold", object_features=features, candidates=candidates).predictions

    for vote, grasp in best_first(votes, candidates):
        held = execute(grasp)
        if held is None:
            continue  # A planning failure says nothing about the grasp, so it is not recorded.
        # With a key, a retry after a lost reply counts once.
        key = str(uuid.uuid4())
        memory.call("record", object_features=features, grasp=grasp, held=held, request_key=key)
        outcome = "held" if held else "slipped"
        return f"{len(recalled.grasps)} recalled, best scored {vote.probability:.2f}: {outcome}"
    return "no candidate could be reached"


def main():
    random.seed(0)
    rclpy.init()
    memory = Memory(rclpy.create_node("example_planner"))
    pose = PoseStamped(pose=Pose(position=Point(x=0.5)))
    pose.header.frame_id = "base_link"
    for attempt in range(1, 21):
        box = random.choice([(0.20, 0.05, 0.04), (0.12, 0.06, 0.08)])
        seen = [side + random.gauss(0, 0.0005) for side in box]
        print(f"pick {attempt}: {pick(memory, seen, pose)}")
    rclpy.shutdown()


if __name__ == "__main__":
    main()
