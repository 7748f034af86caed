"""Evaluating as training goes on, and keeping the best weights."""

import numpy as np

from jaxrl_loco.core.learner import Agent
from jaxrl_loco.errors import warn
from jaxrl_loco.evaluation.evaluator import ActorPolicy, Evaluator
from jaxrl_loco.reporting.logger import Row
from jaxrl_loco.runs.folders import BEST, Run, checkpoints_of
from jaxrl_loco.runs.manifest import stored_fingerprints, write_manifest
from jaxrl_loco.runtime import hosts


class EvaluationCallback:
    """Its episodes are the same every time, and share nothing with training's."""

    def __init__(self, run: Run) -> None:
        config = run.config
        self._fingerprints = stored_fingerprints(run.path)
        self._best = Run(run.path / BEST, run.config)
        self._evaluator = Evaluator(config, ActorPolicy(config), config.task.training_scenario())
        self._checkpoints = checkpoints_of(self._best)
        self._record = np.full(1, -np.inf)
        for iteration in self._checkpoints.iterations()[-1:]:
            if saved := self._checkpoints.at(iteration, "score"):
                self._record = saved.arrays["return"]
            else:
                warn(f"{self._best.path} is damaged. The next evaluation will replace it.")
                hosts.largest(0)  # Every host has now read it.
                self._checkpoints.set_aside(after=0)

    def __call__(self, agent: Agent, iteration: int) -> Row:
        """Every host must call this."""
        results = self._evaluator.evaluate(agent.actor, self._best.config.evaluation_episodes)
        score = hosts.gather(np.array([results["return"]], float))[:1]
        # A resumed run may come again to iterations that were evaluated before it stopped.
        if score > self._record and iteration > max(self._checkpoints.iterations(), default=0):
            self._record = score
            self._checkpoints.save(iteration, {"agent": agent, "score": {"return": score}}, keep=1)
            if hosts.is_writer():
                write_manifest(self._best.path, self._best.config, self._fingerprints)
        results.pop("episodes", None)
        return {f"evaluation/{name}": x for name, x in results.items() if x is not None}
