"""yawgate ellipse"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from .shell import Json, print_json


def ellipse(
    path: Annotated[Path, typer.Argument(metavar="POINTS.csv", help="Two columns: x and y.")],
    method: Literal["bootstrap", "unbiased", "direct", "sampson"] = "bootstrap",
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw the fit and its uncertainty.")
    ] = None,
    keep_strays: Annotated[
        bool, typer.Option("--keep-strays", help="Fit the outliers too.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Fit an ellipse to points."""
    from ..ellipse.report import fit_point_file, format_ellipse, save_plot
    from ..io.outputs import IMAGE, check_output

    if plot:
        check_output(plot, IMAGE, [path])
    fit = fit_point_file(path, method, keep_strays)
    if as_json:
        print_json(fit.ellipse.to_dict() | {"stray_rows": fit.outlier_rows})
    else:
        print(*format_ellipse(fit.ellipse), sep="\n")
    if plot:
        save_plot(plot, fit)
