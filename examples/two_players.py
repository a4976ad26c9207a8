"""Two PBRL players learn PettingZoo's tic-tac-toe from each other, and then face a random one."""

from collections import Counter

from gymnasium.spaces import Dict, MultiBinary
from pettingzoo.classic.tictactoe.tictactoe import raw_env

from pbrl_gym import PBRL

game = raw_env()
names = game.possible_agents
# Declared as categories, each board is a state of its own. The mask is no part of the state.
boards = Dict(observation=MultiBinary((3, 3, 2)), action_mask=MultiBinary(9))
players = {
    name: PBRL.from_spaces(boards, game.action_space(name), masked=True, seed=seed)
    for seed, name in enumerate(names)
}

for _ in range(3_000):
    game.reset()
    moves = {}
    for name in game.agent_iter():
        board, reward, terminated, truncated, _ = game.last()
        if name in moves:  # a player's transition runs from one of its turns to its next
            players[name].observe(*moves[name], reward, board, terminated, truncated)
        action = None if terminated or truncated else players[name].act(board)
        moves[name] = board, action
        game.step(action)

anyone = game.action_space(names[0])
anyone.seed(0)
for name, player in players.items():
    results: Counter[int] = Counter()
    for _ in range(300):
        game.reset()
        while not game.terminations[name]:
            board = game.observe(game.agent_selection)
            if game.agent_selection == name:
                game.step(player.predict(board, deterministic=True)[0])
            else:
                game.step(anyone.sample(board["action_mask"]))
        results[game.rewards[name]] += 1
    print(f"{name} against random: won {results[1]}, drew {results[0]}, lost {results[-1]}")
