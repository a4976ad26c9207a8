"""Default PBRL's greedy scores on a task. Prints them as JSON.

The argument is a JSON object: `task`, `seeds`, the `steps` after which to score, and `surrogate`.
"""

import json
import sys
import time

from suite_tasks import TASKS, score

from pbrl_gym import PBRL
from pbrl_gym.sources import LaserChaos, Surrogate

_SCORING_SEEDS = 2**20  # added to training's


def run(task: str, seed: int, steps: list[int], surrogate: bool) -> dict[str, object]:
    """One seed's scores, the CPU time until the first, and a random policy's score."""
    make, episodes = TASKS[task].make, TASKS[task].episodes
    source = Surrogate(LaserChaos()) if surrogate else None
    model, env = PBRL(make(), seed=seed, source=source), make()
    scores, seconds = [], []

    def greedy(observation: object) -> object:
        return model.predict(observation, deterministic=True)[0]

    for stop in steps:
        began = time.process_time()
        model.learn(stop - model.num_timesteps, reset_num_timesteps=False)
        seconds.append(time.process_time() - began)
        scores.append(score(greedy, env, episodes, seed + _SCORING_SEEDS))
    env.action_space.seed(seed)
    random = score(lambda _: env.action_space.sample(), env, min(episodes, 10), seed)
    return {"scores": scores, "seconds": seconds[0], "random": random}


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    PBRL(TASKS[job["task"]].make()).learn(1)  # compiles
    print(json.dumps([run(job["task"], s, job["steps"], job["surrogate"]) for s in job["seeds"]]))
