"""The model of the task: what each action has paid in each state, and where it has led."""

from pbrl_gym.agents.pbrl.table.memory import OUTCOMES, SPARE_LINKS, Memory
from pbrl_gym.engine import Step, Turn, kernel, uniform
from pbrl_gym.engine.reward_range import GAIN_REACH, believed

_MEMORY = 4000.0  # a state's counts fade over this many visits, so a changed task is followed


@kernel
def _count_reward(m: Memory, lane: int, step: Step, rate: float) -> None:
    """Move the pair's mean reward towards this one. A lone extreme counts as it is believed."""
    rewards, pair = m.rewards[lane], m.pairs[lane, step.state, step.action]
    counted = believed(rewards, step.reward, GAIN_REACH * rate)
    pair.reward += rate * (counted - pair.reward)
    for side in range(2):
        extreme = m.extremes[lane, side]
        if extreme.state == step.state and extreme.action == step.action:
            extreme.share *= 1 - rate
        # A lone gain is believed less each time that its action fails to repeat it.
        counts_for = believed(rewards, extreme.reward, GAIN_REACH * extreme.share)
        change = extreme.share * (counts_for - extreme.counted)
        m.pairs[lane, extreme.state, extreme.action].reward += change
        extreme.counted = counts_for
        if step.reward > rewards.high if side else step.reward < rewards.low:
            extreme.state, extreme.action, extreme.share = step.state, step.action, rate
            extreme.reward, extreme.counted = step.reward, counted


@kernel
def _count_outcome(m: Memory, turn: Turn, step: Step, rate: float) -> None:
    """Move the pair's shares of next states towards this step's."""
    lane, totals = turn.lane, m.totals[turn.lane]
    pair = m.pairs[lane, step.state, step.action]
    index, found, rarest, outcomes = pair.link, 0, pair.link, 0
    while index:
        link = m.links[lane, index]
        link.share *= 1 - rate
        found = index if link.state == step.next_state else found
        rarest = index if link.share < m.links[lane, rarest].share else rarest
        index, outcomes = link.link, outcomes + 1
    if step.terminated:
        return
    if not found:
        has_room = not outcomes or (outcomes < OUTCOMES and totals.links < SPARE_LINKS)
        if has_room and totals.links + 1 < m.links.shape[1]:
            totals.links += 1
            m.links[lane, totals.links].link = pair.link
            pair.link = rarest = totals.links
        # With no room the rarest outcome and this one draw lots, which keeps the shares unbiased.
        found = rarest
        if uniform(turn) * (m.links[lane, found].share + rate) <= rate:
            m.links[lane, found].state = step.next_state
    m.links[lane, found].share += rate


@kernel
def count_step(m: Memory, turn: Turn, step: Step) -> None:
    """Count a step, once its reward is in `rewards`."""
    lane, pair = turn.lane, m.pairs[turn.lane, step.state, step.action]
    m.states[lane, step.state].visits += 1
    for action in range(m.pairs.shape[2]):
        m.pairs[lane, step.state, action].visits *= 1 - 1 / _MEMORY
    pair.visits += 1
    rate = max(m.learning_rate, 1 / pair.visits)
    _count_reward(m, lane, step, rate)
    _count_outcome(m, turn, step, rate)
