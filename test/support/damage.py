"""Run commands on damaged copies of a file, in a process with capped memory and time."""

import random
import resource
import signal

from support.commands import attempt

MEMORY, SECONDS = 6 << 30, 60


def damaged(data, seed):
    """Cut short, a few bytes changed (half of the time near an end), or a stretch zeroed."""
    chance, data = random.Random(seed), bytearray(data)
    if seed % 3 == 0:
        return data[: chance.randrange(len(data))]
    if seed % 3 == 1:
        for _ in range(chance.choice([1, 1, 8])):
            place = chance.choice([chance.randrange(len(data)), chance.randrange(-400, 400)])
            data[place % len(data)] = chance.randrange(256)
        return data
    start = chance.randrange(len(data))
    data[start : start + 200] = bytes(len(data[start : start + 200]))
    return data


def try_damage(path, command, trials):
    """The result on the whole file, and then on each damaged one. A traceback is raised."""
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    whole, results = path.read_bytes(), [attempt(*command)]
    for seed in range(trials):
        path.write_bytes(data := damaged(whole, seed))
        signal.alarm(SECONDS)
        results.append(attempt(*command))
        assert path.read_bytes() == data, f"Damage {seed} made the command change its input."
    signal.alarm(0)
    return results
