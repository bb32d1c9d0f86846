"""The `yawgate` command. Each subcommand imports what it needs when it runs, to start fast."""

import os


def main() -> None:
    # numpy's BLAS would start a thread for each core as it loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from . import bench, calibrate, ellipse, info, predict, review, setup, watch
    from .shell import run

    commands = predict.predict, watch.watch, setup.setup, calibrate.calibrate, review.review
    run(
        "yawgate",
        "Which way each head points, over the full circle.",
        *commands,
        ellipse.ellipse,
        info.info,
        bench.bench,
    )
