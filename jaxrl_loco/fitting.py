"""Starting a run and continuing one. Bad input leaves nothing behind."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from jaxrl_loco.config.files import bundled_configs
from jaxrl_loco.config.ignored import changed_in_vain
from jaxrl_loco.config.overrides import override
from jaxrl_loco.config.own_code import require_present
from jaxrl_loco.config.schema import Ignored, leaves
from jaxrl_loco.core.learner import Agent
from jaxrl_loco.errors import InputError, printable, warn
from jaxrl_loco.evaluation.callback import EvaluationCallback
from jaxrl_loco.paths import PathLike, expand_home
from jaxrl_loco.pretrained import is_pretrained
from jaxrl_loco.reporting.jsonl import read_rows
from jaxrl_loco.reporting.logger import Logger
from jaxrl_loco.runs.config import Config, resolve
from jaxrl_loco.runs.fingerprints import refuse_edited_inputs
from jaxrl_loco.runs.folders import (
    BEST,
    METRICS,
    TEACHER,
    Run,
    checkpoints_of,
    claim,
    create_run,
    discard_if_unstarted,
    edited_in,
    is_finished,
    newest_agent,
    open_run,
    origin_of,
)
from jaxrl_loco.runs.manifest import Origin
from jaxrl_loco.runs.recipes import load_config
from jaxrl_loco.runtime import hosts
from jaxrl_loco.training.building import Trainer
from jaxrl_loco.training.loop import Callback, check_logger, train
from jaxrl_loco.training.transfer import transfer

FREE_ON_RESUME = (
    "total_steps",
    "checkpoint_every",
    "keep_checkpoints",
    "log_to",
    "monitor_hardware",
    "physics.threads",
    "physics.warp_contacts",
)
_WARMUP_ITERATIONS = 20


def fit(
    config: Config,
    *,
    run_dir: PathLike | None = None,
    checkpoint: PathLike | None = None,
    on_iteration: Callback | None = None,
    loggers: Sequence[Logger] = (),
    quiet: bool = False,
) -> Run:
    """Train a new run.

    Args:
        config: from `load_config`, or built by hand.
        run_dir: a new or empty folder. The default is `runs/<config>/<time>/`.
        checkpoint: a run, `"latest"` or `"pretrained:go2"`, whose weights to start from.
        on_iteration: called with each iteration's row of `metrics.jsonl`.
        loggers: your own, besides the config's. Only the first host uses them.
        quiet: print nothing.
    """
    hosts.match_programs()

    def say(line: str) -> None:
        if not quiet and hosts.is_writer():
            print(printable(line))

    trainer, agent, origin = prepare(config, checkpoint, say)
    if config.fine_tunes and checkpoint is None:
        warn(
            f"{config.name} is meant to fine-tune a trained policy, and is starting from nothing. "
            "Give --checkpoint=RUN."
        )

    def populate(run: Run) -> None:
        trainer.sources.copy_to(run.path)
        if agent is not None:
            origin_of(run).save(0, {"agent": agent}, keep=1)

    folder_existed = run_dir is not None and os.path.exists(expand_home(run_dir))  # noqa: PTH110
    run = create_run(trainer.config, run_dir, populate, trainer.fingerprints, origin)
    with claim(run):
        try:
            train(run, trainer, _evaluation_of(run), on_iteration, loggers, quiet)
        except InputError:  # Some faults in a user's code show only when the update is traced.
            discard_if_unstarted(run, keep_folder=folder_existed)
            raise
    return run


def resume(
    run: PathLike,
    overrides: Mapping[str, Any] | None = None,
    *,
    config: Config | PathLike | None = None,
    on_iteration: Callback | None = None,
    loggers: Sequence[Logger] = (),
    quiet: bool = False,
) -> Run:
    """Continue a run from its newest checkpoint, exactly as if it had not stopped.

    Args:
        run: a run, or `"latest"`.
        overrides: new values of `total_steps`, or of settings that only use up resources.
        config: for a run that used your own functions or classes, the config that defines them.
        on_iteration: as for `fit`.
        loggers: as for `fit`.
        quiet: as for `fit`.
    """
    hosts.match_programs()
    stored = open_run(run, config)
    if is_pretrained(run):
        raise InputError(f"{os.fspath(run)} has only weights. Fine-tune it, with --checkpoint.")
    if stored.path.name in (BEST, TEACHER) and (stored.path.parent / "config.json").exists():
        raise InputError(f"{stored.path} has only weights. Resume its parent, or use --checkpoint.")
    continued = Run(stored.path, override(stored.config, overrides or {}))
    before = dict(leaves(stored.config))
    after = dict(leaves(continued.config))
    for path in before | after:
        if before.get(path) != after.get(path) and path not in FREE_ON_RESUME:
            raise InputError(
                f"A resumed run cannot change {path}, only {', '.join(FREE_ON_RESUME)}. To go on "
                "from its weights with other settings, use --config=... --checkpoint=RUN."
            )
    done = max(checkpoints_of(continued).iterations(), default=0)
    if continued.config.iterations < done:
        steps = done * continued.config.steps_per_iteration
        raise InputError(f"The run has already taken {steps:,} steps. Raise total_steps past that.")
    if continued == stored and is_finished(stored):
        if not quiet and hosts.is_writer():
            print(f"{printable(stored.path)} has finished. To go on, raise total_steps.")
        return stored
    _refuse_lost_checkpoints(stored)
    check_logger(continued.config)
    require_present(continued.config.algorithm)
    edited = edited_in(continued)
    refuse_edited_inputs(edited, continued.config.networks.critic_inputs)
    for path in edited:
        warn(f"Your function at {path} has been edited. The run goes on with the new one.")
    with claim(continued):
        trainer = Trainer(continued.config, folder=continued.path, on_all_devices=True)
        evaluate = _evaluation_of(continued)
        train(continued, trainer, evaluate, on_iteration, loggers, quiet, resumed=True)
    return continued


def prepare(
    config: Config, checkpoint: PathLike | None, say: Callable[[str], None]
) -> tuple[Trainer, Agent | None, Origin | None]:
    """Check a new run before anything is written, and take any checkpoint's weights for it."""
    trainer = Trainer(config if checkpoint is None else _warming_up(config), on_all_devices=True)
    check_logger(trainer.config)
    if trainer.config.networks.symmetric:
        trainer.env.check_mirrors()
    _warn_of_ignored(override(config, {}), trainer.env.ignored())
    if checkpoint is None:
        return trainer, None, None
    source = open_run(os.fspath(checkpoint))
    saved = newest_agent(source)
    origin = Origin(
        run=str(source.path),
        name=source.config.name,
        iteration=saved.iteration,
        checksum=saved.checksum,
    )
    return trainer, transfer(source, saved, trainer.config, trainer.learner, say), origin


def _refuse_lost_checkpoints(run: Run) -> None:
    """One that stopped before its first checkpoint was whole may start again."""
    checkpoints = checkpoints_of(run)
    if checkpoints.iterations() or checkpoints.has_unfinished_save():
        return
    done = max((row["iteration"] for row in read_rows(run.path / METRICS)), default=0)
    # A save runs beside training, and is waited for only by the next.
    if done > 2 * run.config.checkpoint_every or done >= run.config.iterations:
        raise InputError(
            f"{run.path} trained for {done:,} iterations, and has no checkpoint to go on from. "
            "Restore its checkpoints folder, or train a new run."
        )


def _warming_up(config: Config) -> Config:
    """At the full rate, the first updates would undo much of what the weights had learned."""
    config = resolve(config)
    path = "algorithm.rate_warmup_steps"
    if config.algorithm.rate_warmup_steps is not None or path in config.ignored():
        return config
    return override(config, {path: _WARMUP_ITERATIONS * config.steps_per_iteration})


def _warn_of_ignored(config: Config, by_env: Ignored) -> None:
    recipe = None
    if file := bundled_configs().get(config.name):
        recipe = load_config(file, {"layout": config.layout})
    for reason, paths in changed_in_vain(config, config.ignored() | by_env, recipe).items():
        if hosts.is_writer():
            warn(f"{', '.join(paths)} will do nothing, because {reason}.")


def _evaluation_of(run: Run) -> EvaluationCallback | None:
    return EvaluationCallback(run) if run.config.evaluate_every else None
