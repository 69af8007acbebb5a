"""Times several runners in turns, so that a change in the machine's speed hits all alike."""

import statistics
import time
from collections.abc import Callable, Hashable, Mapping
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)

TURN_SECONDS = 0.08
LEAST_RUNS = 2


def milliseconds(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return 1000 * (time.perf_counter() - start)


def wait_for_idle_threads() -> None:
    """The last runner's threads may still be spinning."""
    for _ in range(50):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.001:
            return


def median_times(runners: Mapping[Key, Callable[[], object]], rounds: int) -> dict[Key, float]:
    times: dict[Key, list[float]] = {key: [] for key in runners}
    for _ in range(rounds):
        for key, run in runners.items():
            wait_for_idle_threads()
            run()  # refills the caches and wakes the threads
            turn: list[float] = []
            while len(turn) < LEAST_RUNS or sum(turn) < 1000 * TURN_SECONDS:
                turn.append(milliseconds(run))
            times[key] += turn
    return {key: statistics.median(samples) for key, samples in times.items()}
