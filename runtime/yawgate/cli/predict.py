"""The arguments of `yawgate predict`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from .shell import Aspect, Json, ModelFile, parse_aspect, parse_box

_MAX_JOBS = 256
"""Above any one machine's cores. A typing error must not start thousands of processes."""


def predict(
    paths: Annotated[list[str], Argument(metavar="PATH...", help="Photos, directories, videos.")],
    box: Annotated[
        str | None, Option(metavar="X,Y,W,H", help="A rough box on the head or face.")
    ] = None,
    model: ModelFile = None,
    annotate: Annotated[
        Path | None, Option(metavar="DIR", help="Write annotated copies here.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace existing annotated videos.")] = False,
    aspect: Aspect = None,
    jobs: Annotated[int, Option(metavar="N", min=1, max=_MAX_JOBS, help="Worker processes.")] = 1,
    as_json: Json = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV, a row for each head.")] = False,
) -> None:
    """Find the heads in photos, directories and videos, each frame on its own."""
    from ..bulk.files import AnnotationDirectory
    from ..bulk.prediction import FilePredictor
    from ..bulk.printing import print_results
    from ..detection.estimator import Estimator

    if as_json and as_csv:
        raise typer.BadParameter("give --json or --csv, not both")
    given_box, aspect_ratio = None if box is None else parse_box(box, "--box"), parse_aspect(aspect)
    predictor = FilePredictor(Estimator(model), given_box, aspect_ratio)
    annotations = AnnotationDirectory(annotate, paths, force) if annotate else None
    with closing(predictor.predict_files(paths, jobs, annotations)) as results:
        if print_results(results, "csv" if as_csv else "json" if as_json else "text"):
            raise typer.Exit(1)
