"""Train a controller.

python -m jaxrl_loco.train --config=configs/appo_go1.py [--config.a.b=VALUE ...]
python -m jaxrl_loco.train --resume=RUN [--config.total_steps=N]
"""

from collections.abc import Sequence

from absl import flags

import jaxrl_loco
from jaxrl_loco.command_line import (
    define_device_flag,
    leave_at_once_on_signals,
    parse_flags,
    run,
    start_jax,
)
from jaxrl_loco.config.overrides import split_overrides
from jaxrl_loco.errors import InputError


def main(arguments: Sequence[str]) -> None:
    given = flags.FlagValues()
    flags.DEFINE_string("config", None, "A config file, or a bundled config's name.", given)
    flags.DEFINE_string("run_dir", None, "A new folder, in place of runs/<config>/<time>.", given)
    flags.DEFINE_string("checkpoint", None, "Start from this run's weights (or 'latest').", given)
    flags.DEFINE_string("resume", None, "Continue this run exactly (or 'latest').", given)
    flags.DEFINE_bool(
        "print_config", False, "Print each setting with its meaning, and stop.", given
    )
    flags.DEFINE_bool("quiet", False, "Print nothing but errors.", given)
    define_device_flag(given)
    flags.DEFINE_string("coordinator", None, "Multi-host: HOST:PORT of host 0.", given)
    flags.DEFINE_integer("hosts", None, "Number of hosts.", flag_values=given)
    flags.DEFINE_integer("host_index", None, "This host's rank, from 0.", flag_values=given)
    overrides, arguments = split_overrides(arguments)
    parse_flags(given, arguments, __doc__, advice=" Write a setting as --config.NAME=VALUE.")

    from jaxrl_loco.runtime import hosts

    start_jax(
        given.device,
        lambda: hosts.join(given.coordinator, given.hosts, given.host_index),
        trains=True,
    )

    if given.resume is not None:
        for flag in ("run_dir", "checkpoint", "print_config"):
            if given[flag].present:
                raise InputError(f"--resume continues a run as it is, so leave out --{flag}.")
        jaxrl_loco.resume(given.resume, overrides, config=given.config, quiet=given.quiet)
        return
    if given.config is None:
        raise InputError("Say what to train, as in --config=appo_go1, or give --resume=RUN.")

    config = jaxrl_loco.load_config(given.config, overrides)
    if given.print_config:
        print(jaxrl_loco.describe_config(config))
    else:
        jaxrl_loco.fit(
            config, run_dir=given.run_dir, checkpoint=given.checkpoint, quiet=given.quiet
        )


if __name__ == "__main__":
    leave_at_once_on_signals()
    run(main)
