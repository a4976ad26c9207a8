"""The paper's Q-learning on gymnax's CartPole, under jit and vmap. Prints steps per second."""

import json
import time
from typing import Any

import gymnax
import jax
import jax.numpy as jnp

STEPS = 1500
HIGH = jnp.array([2.4, 3.0, 0.5, 2.0])
PLACES = jnp.array([216, 36, 6, 1])
env, params = gymnax.make("CartPole-v1")
params = params.replace(max_steps_in_episode=150)


def cell(observation: Any) -> Any:
    return jnp.clip(((observation + HIGH) / HIGH * 3).astype(jnp.int32), 0, 5) @ PLACES


def step(carry: Any, key: Any) -> Any:
    q, state, world, episodes = carry
    explore, move = jax.random.split(key)
    draw, epsilon = jax.random.uniform(explore), 0.4653 / (episodes + 1)
    action = jnp.where(draw < epsilon, (draw < epsilon / 2).astype(jnp.int32), q[state].argmax())
    t = world.time
    observation, world, _, terminated, truncated, info = env.step(move, world, action, params)
    done = terminated | truncated
    following = cell(info["final_observation"])
    reward = jnp.where(terminated & (t < 144), -773.8, 1.0)
    change = 0.2265 * (reward + 0.8494 * q[following].max() - q[state, action])
    return (q.at[state, action].add(change), cell(observation), world, episodes + done), None


def one_round(key: Any) -> Any:
    observation, world = env.reset(key, params)
    carry = jnp.zeros((1296, 2)), cell(observation), world, jnp.int32(0)
    return jax.lax.scan(step, carry, jax.random.split(key, STEPS))[0][3]


rates = []
for rounds in (256, 1024, 4096):
    train, keys = jax.jit(jax.vmap(one_round)), jax.random.split(jax.random.key(0), rounds)
    train(keys).block_until_ready()
    for _ in range(3):
        began = time.perf_counter()
        train(keys).block_until_ready()
        rates.append(rounds * STEPS / (time.perf_counter() - began))
print(json.dumps(max(rates)))
