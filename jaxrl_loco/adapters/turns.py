"""A game whose agents take turns (PettingZoo's AEC interface), as one in which all act at once.

An agent that waits has no allowed action, so its policy has no gradient there. Those steps still
belong to its episode, and so the return carries a reward back to the move that earned it.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxrl_loco.adapters.gymnasium_spaces import Actions
from jaxrl_loco.errors import import_extra

MASK = "action_mask"

ByAgent = dict[Any, Any]


class Turns:
    def __init__(self, game: Any) -> None:
        self._game = game
        self.possible_agents = game.possible_agents
        self.action_space = game.action_space
        self.close = game.close
        self.agents: list[Any] = []
        self._choices = sum(Actions(game.action_space(game.possible_agents[0])).space.choices)

    def observation_space(self, agent: Any) -> Any:
        spaces = import_extra("gymnasium.spaces", "pettingzoo")
        mask = spaces.Box(0, 1, (self._choices,))
        return spaces.Dict(self._with_mask(self._game.observation_space(agent), mask))

    def reset(self, seed: int | None = None) -> tuple[ByAgent, ByAgent]:
        self._game.reset(seed=seed)
        self.agents = list(self._game.agents)
        return {agent: self._observe(agent) for agent in self.agents}, {}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ...]:
        """All but one of the actions are ignored."""
        game = self._game
        game.step(actions[game.agent_selection])
        figures = [dict(x) for x in (game.rewards, game.terminations, game.truncations, game.infos)]
        self.agents = [agent for agent in game.agents if not self._is_out(agent)]
        seen = {agent: self._observe(agent) for agent in actions if agent not in self.agents}
        while game.agents and self._is_out(game.agent_selection):
            game.step(None)
        return seen | {agent: self._observe(agent) for agent in self.agents}, *figures

    def _is_out(self, agent: Any) -> bool:
        return bool(self._game.terminations[agent] or self._game.truncations[agent])

    def _observe(self, agent: Any) -> dict[str, Any]:
        """A game gives its mask in the observation, or in the info, or has none."""
        seen = self._game.observe(agent)
        holder = seen if isinstance(seen, Mapping) and MASK in seen else self._game.infos[agent]
        allowed = np.hstack([*holder[MASK]]) if MASK in holder else np.ones(self._choices)
        is_to_move = agent == self._game.agent_selection and agent in self.agents
        return self._with_mask(seen, allowed * is_to_move)

    def _with_mask(self, seen: Any, mask: Any) -> dict[str, Any]:
        groups = dict(seen) if isinstance(seen, Mapping) else {"observation": seen}
        return groups | {MASK: mask} if self._choices else groups
