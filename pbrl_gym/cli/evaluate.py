"""`pbrl-gym evaluate`."""

import click

from pbrl_gym.aliases import Keywords
from pbrl_gym.cli import options


@click.command("evaluate")
@click.argument("path", metavar="MODEL")
@click.argument("env", required=False)
@click.option("--episodes", type=click.IntRange(1), default=100, help="Episodes to score.")
@options.seed
@options.env_kwargs
@click.option("--max-steps", type=int, help="Cut episodes here; 1,000 if there is no time limit.")
@click.option("--stochastic", is_flag=True, help="Act as in training, not greedily.")
def command(
    path: str,
    env: str | None,
    episodes: int,
    seed: int,
    env_kwargs: Keywords,
    max_steps: int | None,
    stochastic: bool,
) -> None:
    """Score a saved MODEL on ENV, by default the environment it trained on."""
    import gymnasium as gym

    from pbrl_gym.agents import Agent
    from pbrl_gym.experiments.scoring.evaluation import evaluate
    from pbrl_gym.tasks.access import make_env
    from pbrl_gym.tasks.origin import differences

    model: Agent = Agent.load(path)
    record = model.conditions.origin_record
    if env is None:
        # Only a registered id: `module:Id` would let a file import a module.
        if record is None or record["id"] not in gym.registry:
            raise ValueError(f"{path} did not train on a stock environment: give ENV after it")
        env = record["id"]
        with make_env(env, **record["kwargs"]) as rebuilt:
            if changed := differences(record, rebuilt):
                raise ValueError(
                    f"{path} trained on a {env} with other {', '.join(changed)}, which its id does "
                    "not rebuild: give ENV after it, or call evaluate(model, env) in Python"
                )
    if record is not None and env.rpartition(":")[2] == record["id"]:
        env_kwargs = record["kwargs"] | env_kwargs
    model.set_env(make_env(env, **env_kwargs))
    score = evaluate(
        model,
        env,
        episodes=episodes,
        seed=seed,
        deterministic=not stochastic,
        max_steps=max_steps,
        env_kwargs=env_kwargs,
    )
    click.echo(f"{model.label} on {env}, {'stochastic' if stochastic else 'greedy'}: {score}")
