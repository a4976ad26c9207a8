"""MABWiser's pulls per second, online, on four Bernoulli arms. Prints them as JSON."""

import json
import random
import sys
import time
from typing import Any

from mabwiser.mab import MAB, LearningPolicy

PULLS = 10_000


def pulls_per_second(policy: Any, probs: list[float]) -> float:
    """Choose, pull and learn, one pull at a time."""
    arms, draw = list(range(len(probs))), random.Random(0).random
    model = MAB(arms, policy, seed=0)
    model.fit(arms, [int(draw() < p) for p in probs])
    began = time.perf_counter()
    for _ in range(PULLS):
        arm = model.predict()
        model.partial_fit([arm], [int(draw() < probs[arm])])
    return PULLS / (time.perf_counter() - began)


if __name__ == "__main__":
    probs = json.loads(sys.argv[1])
    policies = {"UCB": LearningPolicy.UCB1(), "Thompson": LearningPolicy.ThompsonSampling()}
    rates = {
        name: max(pulls_per_second(policy, probs) for _ in range(3))
        for name, policy in policies.items()
    }
    print(json.dumps(rates))
