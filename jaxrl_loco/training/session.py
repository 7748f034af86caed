"""A run in progress: its state on the devices, one iteration of it, and its checkpoints."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from jaxrl_loco.algorithms.algorithm import Agent
from jaxrl_loco.envs.episodes import EpisodeStats
from jaxrl_loco.reporting.logger import Row
from jaxrl_loco.runs.checkpoints import Saved
from jaxrl_loco.runs.folders import Run, checkpoints_of, origin_of
from jaxrl_loco.runtime import devices, hosts
from jaxrl_loco.training.capacity import Footprint, check_footprint
from jaxrl_loco.training.collector import Collected, Collector
from jaxrl_loco.training.health import Health
from jaxrl_loco.training.trainer import Trainer

# What a checkpoint of an earlier release lacks starts from zero: metrics, and the feet's timers.
_NEW_SINCE = r"queue:\d+:tally:.*|actors:state:episodes:state:contact_time"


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

        agent = None
        if not saved and (origin := origin_of(run).newest("agent")):
            agent = origin.restore(trainer.agent_shapes())
        env_params = devices.divide(trainer.env_params)
        seeds = devices.replicate(np.uint32(config.seed)), env_params, devices.replicate(agent)
        self._demonstrations = shown = devices.replicate(trainer.sources.demonstrations)
        begin = devices.on_each(trainer.begin)
        collect = devices.on_each(trainer.collect, donate=(1,))
        update = devices.on_each(trainer.update, donate=(0,))

        # Tracing holds Python's lock and compiling does not, so each overlaps the one before.
        with ThreadPoolExecutor(3) as pool:
            learner, actors = devices.result_shapes(begin, *seeds)
            beginning = None
            if not saved:
                beginning = pool.submit(devices.compile_ahead(begin, *seeds, runs_once=True))
            behaviour = learner.behaviour
            _, rollout = devices.result_shapes(collect, behaviour, actors)
            collecting = pool.submit(devices.compile_ahead(collect, behaviour, actors))
            updating = pool.submit(devices.compile_ahead(update, learner, rollout, shown))
            queued: list[Collected] = []
            if saved:
                self.learner, actors, queued = self._load(saved, learner, actors, rollout)
            elif beginning:
                self.learner, actors = beginning.result()(*seeds)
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
        metrics, stats = devices.first(report).unpack()
        end = time.perf_counter()

        row: Row = metrics | self._summarise(stats) | collected.logs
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
        """A copy on the host."""
        return jax.tree.map(np.array, devices.first(self.learner.state.agent))

    def save(self) -> None:
        """Begin a checkpoint. It is complete by the next one, or by `close`."""
        if self.iteration == self._saved_iteration:
            return
        self._fill_queue(self._lag)
        actors, queued = self._collector.snapshot()
        state = {"learner": self.learner, "actors": actors, "queue": [c.rollout for c in queued]}
        state = jax.tree.map(np.array, hosts.gather(state))  # Copied, before it is donated.
        self._health.check_weights(agent := state["learner"].state.agent, self.iteration)
        parts = {"agent": devices.first(agent), "state": state}
        self._checkpoints.start_saving(self.iteration, parts, self._config.keep_checkpoints)
        self._saved_iteration = self.iteration

    def close(self) -> None:
        self._collector.close()
        self._env.close()
        self._checkpoints.wait()

    def _load(
        self, saved: Saved, learner: Any, actors: Any, rollout: Any
    ) -> tuple[Any, Any, list[Collected]]:
        like = {"learner": learner, "actors": actors, "queue": [rollout] * self._lag}
        state = devices.place(saved.restore(like, devices.respread, optional=_NEW_SINCE))
        hosts.largest(0)  # Every host has now read what it needs.
        self._checkpoints.set_aside(after=self.iteration)
        queued = [
            Collected(rollout, policy_version=max(0, k - self._lag), logs={})
            for k, rollout in enumerate(state["queue"], start=self.iteration)
        ]
        return state["learner"], state["actors"], queued

    def _fill_queue(self, length: int) -> None:
        while len(self._collector) < length:
            self._collector.request(self._behaviour, self.iteration)

    def _summarise(self, stats: EpisodeStats) -> Row:
        envs = self._config.num_envs
        row: Row = stats.means(self._config.algorithm.rollout_steps)
        row["episode/count"] = round(float(stats.episodes) * envs)
        row["episode/diverged"] = round(float(stats.diverged) * envs)
        return {k: x for k, x in row.items() if row["episode/count"] or k not in stats.per_episode}
