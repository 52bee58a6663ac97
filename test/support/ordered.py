"""Lock-step that also waits for each reference, so that a node can be compared bit for bit."""

from localfit_ros.harness.lockstep import LockStep


class OrderedLockStep(LockStep):
    def send_in_order(self, state, reference):
        """Like `send`, but `reference` has arrived first. Two topics have no common order."""
        if self._last is None:
            for _ in range(3):  # A node drops messages until it has discovered their publisher.
                self._references.publish(reference)
                self._graph.spin(lambda: False, 0.5)
        else:
            self.send(self._last, reference)  # Once this repeat is answered, both have arrived.
        return self.send(state)
