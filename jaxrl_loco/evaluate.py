"""Evaluate a controller on its task, with finer physics than in training.

python -m jaxrl_loco.evaluate --run=RUN [--json] [--fitness] [--report=FILE] [--backend=motrix]
"""

import json
import sys
from collections.abc import Sequence

from absl import flags

from jaxrl_loco.command_line import define_run_flags, parse_run_flags, run, start_jax
from jaxrl_loco.errors import printable


def main(arguments: Sequence[str]) -> None:
    given = flags.FlagValues()
    define_run_flags(given, "A run folder, 'latest', or a controller.onnx.")
    flags.DEFINE_list("conditions", None, "Only these rows, as in nominal,pushes.", given)
    flags.DEFINE_string("course", None, "A mesh or a height map of your own to cross.", given)
    flags.DEFINE_string("clips", None, "Another clip or folder, for a general tracker.", given)
    flags.DEFINE_integer("episodes", 32, "Episodes per row.", flag_values=given)
    flags.DEFINE_integer("seed", 0, "Command seed.", flag_values=given)
    flags.DEFINE_enum(
        "backend",
        "native",
        ["native", "motrix"],
        "Physics engine, regardless of training's.",
        given,
    )
    flags.DEFINE_bool("fitness", False, "Also run hardware-readiness stress tests.", given)
    flags.DEFINE_bool("json", False, "Print one JSON object.", given)
    flags.DEFINE_string(
        "report", None, "Also write a page of plots: .html, .pdf, .png or .svg.", given
    )
    parse_run_flags(given, arguments, __doc__)
    start_jax(given.device)

    from jaxrl_loco.config.validation import validate
    from jaxrl_loco.evaluation.by_clip import evaluate_clips
    from jaxrl_loco.evaluation.drills import DrillGround
    from jaxrl_loco.evaluation.fitness import measure_fitness
    from jaxrl_loco.evaluation.loading import load_run
    from jaxrl_loco.evaluation.report import report_path, write_report
    from jaxrl_loco.evaluation.scenarios import Trials, evaluate
    from jaxrl_loco.evaluation.table import cells, header

    trials = validate(
        Trials(
            conditions=given.conditions,
            episodes=given.episodes,
            seed=given.seed,
            course=given.course,
        )
    )
    loaded = load_run(given.run, given.config, given.clips).on_backend(given.backend)
    table = {}
    rows = evaluate(loaded, trials)
    labels = header(loaded.config)
    report = None if given.report is None else report_path(given.report, loaded)
    ground = DrillGround(loaded, trials.seed) if given.fitness else None
    widths = [max(7, *map(len, label.split("\n"))) for label in labels]

    def show(row: Sequence[str]) -> None:
        if not given.json:
            aligned = map(str.rjust, row[1:], widths[1:])
            print(row[0].ljust(widths[0]), *aligned, sep="  ", flush=True)

    names, _, units = zip(*(label.partition("\n") for label in labels), strict=True)
    if loaded.run and not given.json:
        print(f"Run: {printable(loaded.run.path)}")
    show(names)
    show(units)
    for name, results in rows:
        table[name] = results
        show(cells(loaded.config, name, results))
    if not given.json and any(results["return"] is None for results in table.values()):
        print("The return needs your own reward functions. Add --config=FILE.")

    by_clip = {} if given.conditions else evaluate_clips(loaded, trials.seed)
    for label, files in by_clip.items():
        widths[0] = max(widths[0], *(len(printable(name)) for name in files))
        show([""])
        show([label, *names[1:]])
        for name, results in files.items():
            show(cells(loaded.config, printable(name), results))

    fitness = measure_fitness(ground) if ground else None
    if given.json:
        more = {"fitness": fitness and fitness.figures, "clips": by_clip}
        print(json.dumps(table | {name: x for name, x in more.items() if x}))
    elif fitness:
        print("", *fitness.lines(), sep="\n")
    if report:
        write_report(report, loaded, table, trials.seed, fitness)
        print(f"Wrote {printable(report)}.", file=sys.stderr if given.json else sys.stdout)


if __name__ == "__main__":
    run(main)
