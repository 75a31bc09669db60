"""``python -m golden search``."""

import argparse
from dataclasses import asdict
from pathlib import Path

from golden.cli import Outcome, fraction, positive
from golden.commands.eval import add_dataset_options, dataset_from
from golden.errors import require
from golden.evaluation import evaluate
from golden.quantization.multipliers import multipliers_of, write_multipliers
from golden.quantization.options import add_quantization_options, job_from
from golden.search import HELD_OUT, TRIALS, Scoring, hold_out, search


def configure(parser: argparse.ArgumentParser) -> None:
    add_quantization_options(parser)
    add_dataset_options(parser)
    add = parser.add_argument_group("search").add_argument
    add("--trials", type=positive, default=TRIALS, metavar="N", help="in all runs (default: %(default)s)")
    add(
        "--holdout",
        type=fraction,
        default=HELD_OUT,
        metavar="SHARE",
        help="of the images, kept for an honest score; 0 searches on all (default: %(default)s)",
    )
    add("--storage", metavar="FILE|URL", help="the history, to resume or to share (default: MODEL.search)")
    add("--save-multipliers", type=Path, metavar="FILE", help="also write the best table, for --multipliers")


def run(args: argparse.Namespace) -> Outcome:
    job = job_from(args)
    require(
        job.arithmetic.tabular or not args.save_multipliers,
        "--save-multipliers needs per-layer weight scales and no zero points, as in --arith reference",
    )
    dataset = dataset_from(args, job.graph)
    searched, held = hold_out(dataset, args.holdout, args.seed)
    scoring = Scoring(args.metric, args.threshold, args.nms, args.jobs)
    storage = args.storage or f"{args.output}.search"
    require(Path(storage).resolve() != args.output.resolve(), "--storage and -o must differ")
    result = search(job, searched, scoring, storage, args.trials, args.seed)
    result.best.save(args.output)
    if args.save_multipliers:
        write_multipliers(args.save_multipliers, multipliers_of(result.best, job.graph, job.arithmetic))

    row = "{:9} {:>6} {:>7} {:>7}".format
    lines = [f"{name:12} multiplier x {factor:.3g}" for name, factor in result.factors.items()]
    lines += [f"note: {note}" for note in dataset.notes + job.arithmetic.notes]
    lines.append(row(f"{args.metric} mAP", "images", "before", "after"))
    lines.append(row("searched", len(searched), f"{result.start_map:.2f}", f"{result.best_map:.2f}"))
    before = after = None
    if held:
        before, after = (
            evaluate(model, held, **asdict(scoring)).map for model in (result.start, result.best)
        )
        lines.append(row("held out", len(held), f"{before:.2f}", f"{after:.2f}"))
        lines.append("Believe the held-out row: the search has fitted itself to the other images.")
    else:
        lines.append("No images were held out, so this overstates the gain on new ones.")
    lines.append(f"wrote {args.output}: the best of {result.trials} candidates, {result.new} of them new")
    data = {
        "model": str(args.output),
        "metric": args.metric,
        "images": len(searched),
        "start_map": result.start_map,
        "map": result.best_map,
        "held_out_images": len(held),
        "held_out_start_map": before,
        "held_out_map": after,
        "trials": result.trials,
        "new_trials": result.new,
        "factors": result.factors,
    }
    return Outcome("\n".join(lines), data)
