# How a request went. Every reply carries one.

uint8 OK=0
uint8 BAD_REQUEST=1        # The request cannot be used. Nothing changed.
uint8 UNAVAILABLE=2        # The node's file or parameters are at fault. Nothing changed.
uint8 UNFAMILIAR=3         # Recall only: no stored object is like this one.
uint8 NOTHING_TO_RECALL=4  # Recall only: no grasp that held meets the request.
uint8 NO_GRASP=5           # Propose only: the gripper can reach no grasp.

uint8 code
string message  # The cause, in a sentence. May be empty when all is well.
