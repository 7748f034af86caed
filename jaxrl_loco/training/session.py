"""A run in progress: its state on the devices, one iteration of it, and its checkpoints."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from chex import ArrayTree
from flax import struct

from jaxrl_loco.core.learner import Agent, Metrics
from jaxrl_loco.core.rollout import Rollout
from jaxrl_loco.core.trainer import Behaviour, Learning, TrainState
from jaxrl_loco.reporting.logger import Row
from jaxrl_loco.runs.checkpoints import Saved
from jaxrl_loco.runs.folders import Run, checkpoints_of, origin_of
from jaxrl_loco.runtime import devices, hosts
from jaxrl_loco.training.building import Trainer
from jaxrl_loco.training.capacity import Footprint, check_footprint
from jaxrl_loco.training.collector import Collected, Collector
from jaxrl_loco.training.health import Health


class Report(struct.PyTreeNode):
    """An iteration's metrics in one vector, to reach the host in one copy."""

    values: jax.Array
    tags: tuple[str, ...] = struct.field(pytree_node=False)

    @classmethod
    def pack(cls, metrics: Metrics) -> Self:
        return cls(jnp.stack(list(metrics.values())), tuple(metrics))

    def unpack(self) -> Row:
        return dict(zip(self.tags, self.values.tolist(), strict=True))


class Session:
    """Rollout k uses the weights of update max(0, k - lag), whatever the threads' timing."""

    def __init__(self, trainer: Trainer, run: Run) -> None:
        """Continue from the newest checkpoint, or else begin."""
        self._config = config = trainer.config
        self._env = trainer.env
        self._checkpoints = checkpoints_of(run)
        self._health = Health(trainer.env, config.steps_per_iteration)
        self._lag = config.algorithm.rollouts_ahead
        saved = self._checkpoints.newest("state")
        self._saved_iteration = saved.iteration if saved else None
        self.iteration = self._saved_iteration or 0

        def update_and_report(
            learner: Learning, rollout: Rollout, demonstrations: ArrayTree
        ) -> tuple[Learning, Behaviour, Report]:
            """The collector gets its own copy of the actor, so that `learner` can be donated."""
            learner, metrics = trainer.update(learner, rollout, demonstrations)
            return learner, learner.behaviour, Report.pack(metrics)

        has_episodes = saved is not None and saved.has("actors")
        starts = self._starts(trainer, run, saved)
        self._demonstrations = shown = devices.replicate(trainer.demonstrations)
        begin = devices.on_each(trainer.begin)
        collect = devices.on_each(trainer.collect, donate=(1,))
        update = devices.on_each(update_and_report, donate=(0,))

        # Tracing holds Python's lock and compiling does not, so each overlaps the one before.
        with ThreadPoolExecutor(3) as pool:
            learner, actors = devices.result_shapes(begin, *starts)
            if not has_episodes:
                beginning = pool.submit(devices.compile_ahead(begin, *starts, runs_once=True))
            _, rollout = devices.result_shapes(collect, learner.behaviour, actors)
            collecting = pool.submit(devices.compile_ahead(collect, learner.behaviour, actors))
            updating = pool.submit(devices.compile_ahead(update, learner, rollout, shown))
            state = TrainState(learner, actors, [rollout] * self._lag)
            if not has_episodes:
                learner, actors = beginning.result()(*starts)
                state = TrainState(learner, actors, [])
            if saved:
                state = self._load(saved, state, has_episodes)
        self.learner, actors = state.learner, state.actors
        queued = [
            Collected(rollout, policy_version=max(0, k - self._lag), logs={})
            for k, rollout in enumerate(state.queue, start=self.iteration)
        ]
        self._behaviour = devices.place(jax.device_get(self.learner.behaviour))
        self._update = updating.result()
        check_footprint(config, Footprint.of(config, collecting.result(), self._update))
        self._collector = Collector(collecting.result(), self._env.take_logs, actors, queued)

    def iterate(self) -> Row:
        start = time.perf_counter()
        self._fill_queue(self._lag + 1)
        occupancy = self._collector.ready()
        collected = self._collector.take()
        taken = time.perf_counter()

        self.learner, self._behaviour, report = self._update(
            self.learner, collected.rollout, self._demonstrations
        )
        row = devices.first(report).unpack() | collected.logs
        end = time.perf_counter()

        row |= {tag: round(row[tag]) for tag in ("episode/count", "episode/diverged")}
        if not row["episode/count"]:
            row = {k: x for k, x in row.items() if k not in collected.rollout.stats.per_episode}
        row["queue/occupancy"] = occupancy
        row["queue/policy_lag"] = self.iteration - collected.policy_version
        row["time/wait"] = taken - start
        row["time/train"] = end - taken
        if collected.seconds is not None:
            row["time/collect"] = collected.seconds
        self.iteration += 1
        self._health.check(row, self.iteration, collected.rollout, self._collector.snapshot)
        return row

    def agent(self) -> Agent:
        """Copy the agent to the host."""
        return jax.tree.map(np.array, devices.first(self.learner.state.agent))

    def save(self) -> None:
        """Begin a checkpoint. It is complete by the next one, or by `close`."""
        if self.iteration == self._saved_iteration:
            return
        self._fill_queue(self._lag)
        actors, queued = self._collector.snapshot()
        state = TrainState(self.learner, actors, [collected.rollout for collected in queued])
        state = jax.tree.map(np.array, hosts.gather(state))  # Copied, before it is donated.
        self._health.check_weights(state.agent, self.iteration)
        parts = {"agent": devices.first(state.agent), "state": state}
        self._checkpoints.start_saving(self.iteration, parts, self._config.keep_checkpoints)
        self._saved_iteration = self.iteration

    def close(self) -> None:
        self._collector.close()
        self._env.close()
        self._checkpoints.wait()

    def _starts(
        self, trainer: Trainer, run: Run, saved: Saved | None
    ) -> tuple[jax.Array, ArrayTree, Agent | None]:
        """Return the arguments of `trainer.begin`, on the devices."""
        agent = None
        if not saved and (origin := origin_of(run).newest("agent")):
            agent = origin.restore(trainer.agent_shapes())
        env_params = devices.divide(jax.device_get(trainer.env_params))
        if saved and saved.has("env_params"):
            known = saved.restore({"env_params": env_params}, devices.respread, partly=True)
            env_params = devices.place(known["env_params"])
        key = np.array([0, self._config.seed], np.uint32)  # `jax.random.PRNGKey`, uncompiled
        return devices.replicate(key), env_params, devices.replicate(agent)  # type: ignore[return-value]

    def _load(self, saved: Saved, like: TrainState, has_episodes: bool) -> TrainState:
        """A checkpoint with no episodes under way goes on with the new ones in `like`."""
        parts = vars(like) if has_episodes else {"learner": like.learner}
        state = like.replace(**devices.place(saved.restore(parts, devices.respread)))
        hosts.largest(0)  # Every host has now read what it needs.
        self._checkpoints.set_aside(after=self.iteration)
        return state

    def _fill_queue(self, length: int) -> None:
        while len(self._collector) < length:
            self._collector.request(self._behaviour, self.iteration)
