"""PettingZoo's games. Each agent is a row of the batch."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxrl_loco.adapters.gymnasium_spaces import Actions, Observations
from jaxrl_loco.adapters.hosted import Frames, Hosted, Result
from jaxrl_loco.adapters.outside import Adapter, Outside, as_groups
from jaxrl_loco.adapters.turns import MASK, Turns
from jaxrl_loco.config.schema import settings
from jaxrl_loco.errors import InputError, import_extra
from jaxrl_loco.networks.actor_critic import AGENT
from jaxrl_loco.networks.spaces import Space


@settings
class PettingZoo(Outside):
    """`env` is a game's registered name, or makes one. `num_envs` counts all games' agents."""

    def adapter(self) -> Adapter:
        return Hosted(self._open)

    def _open(self, count: int, seed: int) -> "_Games":
        games = [self._make()]
        games += [self._make() for _ in range(count // len(games[0].possible_agents) - 1)]
        return _Games(games, seed)

    def _make(self) -> Any:
        pettingzoo = import_extra("pettingzoo", "pettingzoo")
        if isinstance(self.env, str):
            kind = "parallel" if self.env in pettingzoo.parallel_registry else "aec"
            game = pettingzoo.make(kind, self.env, **self.options)
        else:
            game = self.env(**self.options)
        return Turns(game) if isinstance(game, pettingzoo.AECEnv) else game


class _Games:
    """A `Host`. Besides its own groups, an agent sees its index, and the critic the whole game."""

    def __init__(self, games: list[Any], seed: int) -> None:
        self._games = games
        self._seed = seed
        first = games[0]
        self._agents = agents = list(first.possible_agents)
        for kind in (first.observation_space, first.action_space):
            if any(kind(agent) != kind(agents[0]) for agent in agents):
                raise InputError(
                    "The agents share a batch, so they need the same spaces. Pad them to match, "
                    "as SuperSuit's pad_observations_v0 and pad_action_space_v0 do."
                )
        self._own = Observations(first.observation_space(agents[0]))
        self._state = None
        if getattr(first, "state_space", None) is not None:
            self._state = Observations(first.state_space, "state")
        self.actions = Actions(first.action_space(agents[0]))
        if isinstance(first, Turns) and self.actions.space.choices:
            self.actions.space = dataclasses.replace(self.actions.space, mask=MASK)
        self.team_size = len(agents)

        blank = first.observation_space(agents[0]).sample()
        self._seen = [dict.fromkeys(agents, blank) for _ in games]  # Some may join late.
        self.spaces = {group: Space.of_batch(x) for group, x in self.reset().items()}

    def reset(self) -> Frames:
        for index, (game, seen) in enumerate(zip(self._games, self._seen, strict=True)):
            seen |= game.reset(seed=self._seed + index)[0]
        return self._frames()

    def step(self, action: np.ndarray) -> tuple[Result, list[Mapping[str, Any]]]:
        """An agent that is out of its game is idle until the game starts again."""
        batch = self.actions.to_batch(action)
        rows = []
        logs = []
        for index, (game, seen) in enumerate(zip(self._games, self._seen, strict=True)):
            chosen = {
                agent: jax.tree.map(lambda x, row=row: x[row], batch)
                for row, agent in enumerate(self._agents, start=index * self.team_size)
                if agent in game.agents
            }
            observations, *figures, infos = game.step(chosen)
            seen |= observations
            logs += infos.values()
            rows += [[*(x.get(a, 0) for x in figures), a not in chosen] for a in self._agents]

        reached = following = self._frames()
        if over := [
            pair for pair in zip(self._games, self._seen, strict=True) if not pair[0].agents
        ]:
            for game, seen in over:
                seen |= game.reset()[0]
            following = self._frames()
        return Result(reached, following, *np.array(rows, np.float32).T), logs

    def close(self) -> None:
        for game in self._games:
            game.close()

    def _frames(self) -> Frames:
        games = len(self._games)
        team = self.team_size
        own = self._own.of_each([seen[agent] for seen in self._seen for agent in self._agents])
        if self._state:
            shared = self._state.of_each([game.state() for game in self._games])
        else:  # Everybody's observations, side by side.
            shared = {
                group: np.concatenate(x.reshape(games, team, *x.shape[1:]).swapaxes(0, 1), axis=-1)
                for group, x in own.items()
            }
        added = {f"privileged_{group}": np.repeat(x, team, axis=0) for group, x in shared.items()}
        added[AGENT] = np.tile(np.eye(team, dtype=np.float32), (games, 1))
        return as_groups([*own.items(), *added.items()])
