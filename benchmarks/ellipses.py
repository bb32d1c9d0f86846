"""Cabrera and Meer's run_experiment, beside OpenCV and scikit-image.

python benchmarks/ellipses.py [TRIALS] [SEED]
"""

import math
import sys
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np
from common import DATA, ROOT, cpu_seconds, table
from matplotlib.figure import Figure
from skimage.measure import EllipseModel

from yawgate import Ellipse, EllipseError, fit_ellipse
from yawgate.ellipse.fit import PARAMETER_NAMES

# The paper's ellipse; it gives the angle from the vertical, and the center as row and column.
TRUTH = Ellipse((1.65, 0.25), 2.32, 1.4, 90 + math.degrees(0.39))
CUP = Ellipse((291.05, 112.75), 98.25, 80.62, 0)
NOISE = 0.16

# scikit-image 0.26 fails on the complex eigenvectors that numpy 2.6 always returns.
_eig = np.linalg.eig
np.linalg.eig = lambda matrix: [array.real for array in _eig(matrix)]


def fit_opencv(fit: Callable, points: np.ndarray) -> Ellipse:
    center, (w, h), angle = fit(points.astype(np.float32))
    return Ellipse(center, max(w, h) / 2, min(w, h) / 2, angle + 90 * (h > w))


def fit_scikit_image(points: np.ndarray) -> Ellipse:
    model = EllipseModel.from_estimate(points)
    if not model:
        raise EllipseError(str(model))
    a, b = model.axis_lengths
    angle = math.degrees(model.theta) + 90 * (b > a)
    return Ellipse(tuple(model.center), max(a, b), min(a, b), angle)


FITTERS = {
    m: partial(fit_ellipse, method=m) for m in ("bootstrap", "unbiased", "sampson", "direct")
}
FITTERS |= {
    name: partial(fit_opencv, getattr(cv2, name))
    for name in ("fitEllipse", "fitEllipseAMS", "fitEllipseDirect")
}
FITTERS["scikit-image"] = fit_scikit_image


def make_half_ellipse(start: float, count: int = 40) -> np.ndarray:
    t = start + np.linspace(0, math.pi, count)
    z = TRUTH.major * np.cos(t) + 1j * TRUTH.minor * np.sin(t)
    z = z * np.exp(1j * math.radians(TRUTH.angle)) + complex(*TRUTH.center)
    return np.column_stack([z.real, z.imag])


def compute_area_error(fit: Ellipse, truth: Ellipse) -> float:
    """The area of the symmetric difference over the true area."""
    unit = 1000 / truth.major
    a, b = (
        ((e.compute_outline(181)[:-1] - truth.center) * unit).astype(np.float32)
        for e in (fit, truth)
    )
    intersection, _ = cv2.intersectConvexConvex(a, b)
    return (cv2.contourArea(a) - 2 * intersection) / cv2.contourArea(b) + 1


def compute_errors(fit: Ellipse) -> list[float]:
    turn = math.radians((fit.angle - TRUTH.angle + 90) % 180 - 90)
    shift = np.subtract(fit.center, TRUTH.center)
    return [*shift, fit.major - TRUTH.major, fit.minor - TRUTH.minor, turn]


def check_coverage(fit: Ellipse) -> list[bool]:
    truth = [
        *TRUTH.center,
        TRUTH.major,
        TRUTH.minor,
        fit.angle - math.degrees(compute_errors(fit)[4]),
    ]
    return [
        fit.intervals[n][0] <= v <= fit.intervals[n][1]
        for n, v in zip(PARAMETER_NAMES, truth, strict=True)
    ]


def fit_all(fitter: Callable, samples: list[np.ndarray]) -> list[Ellipse]:
    fits = []
    for points in samples:
        try:
            fits.append(fitter(points))
        except EllipseError:
            continue
    return fits


def format_errors(fits: list[Ellipse], truth: Ellipse) -> str:
    return "{:.3f} / {:.2f}".format(
        *np.percentile([compute_area_error(f, truth) for f in fits], [50, 90])
    )


def run_experiment(trials: int, random: np.random.Generator) -> Iterator[list[object]]:
    figure = Figure((11, 6), layout="constrained")
    halves = {"side": 0, "tip": -math.pi / 2}
    for axes, (name, start) in zip(figure.subplots(2, 5), halves.items(), strict=True):
        samples = list(make_half_ellipse(start) + random.normal(0, NOISE, (trials, 40, 2)))
        plotted = {}
        for method, fitter in FITTERS.items():
            fits = fit_all(fitter, samples)
            differences = np.array([compute_errors(fit) for fit in fits])
            bias = " ".join(f"{value:+.2f}" for value in np.median(differences, axis=0))
            covered = (
                np.mean([check_coverage(f) for f in fits], axis=0) if fits[0].intervals else []
            )
            coverage = " ".join(f"{100 * fraction:.0f}" for fraction in covered)
            yield [name, method, format_errors(fits, TRUTH), bias, trials - len(fits), coverage]
            if isinstance(fitter, partial) and fitter.func is fit_ellipse:
                plotted[method] = differences
        for k, axis in enumerate(axes):
            axis.boxplot([m[:, k] for m in plotted.values()], showfliers=False, widths=0.6)
            axis.set_xticks(range(1, 5), list(plotted), rotation=45, ha="right")
            axis.axhline(0, color="grey", linewidth=0.8)
            axis.set_title(f"{name}: error of {PARAMETER_NAMES[k]}", fontsize=10)
    figure.savefig(ROOT / "docs" / "images" / "ellipse-bias.png", dpi=80)


def print_other_noise(trials: int, random: np.random.Generator) -> None:
    clean = [make_half_ellipse(start) for start in (0, -math.pi / 2)] * (trials // 2)
    rim = np.loadtxt(DATA / "ellipses" / "cup_rim.csv", delimiter=",", skiprows=1)
    cup = Ellipse(CUP.center, CUP.major, CUP.minor, fit_ellipse(rim, "direct").angle)
    grids = random.random((len(clean), 2))
    cases = {
        "Laplace": ([p + random.laplace(0, NOISE / 2**0.5, p.shape) for p in clean], TRUTH),
        "Rounded to 0.25": (
            [(np.round(p * 4 + g) - g) / 4 for p, g in zip(clean, grids, strict=True)],
            TRUTH,
        ),
    }
    for part in (4, 3, 2):
        arcs = [np.roll(rim, -start, axis=0)[: len(rim) // part] for start in range(0, len(rim), 8)]
        cases[f"Cup, 1/{part}"] = arcs, cup
    body = (
        [
            method,
            *(format_errors(fit_all(fitter, samples), truth) for samples, truth in cases.values()),
        ]
        for method, fitter in FITTERS.items()
    )
    table(["Method", *cases], body)


def measure_outliers(trials: int, random: np.random.Generator) -> Iterator[list[object]]:
    """One more point, on the true ellipse scaled about its center, in any direction."""
    whole = TRUTH.compute_outline(61)[:-1]
    for name, clean, noise in (("Whole", whole, 0.02), ("Half", make_half_ellipse(0), NOISE)):
        for scale in (None, 2, 5):
            samples = list(clean + random.normal(0, noise, (trials, *clean.shape)))
            if scale:
                far = (random.choice(whole, trials) - TRUTH.center) * scale + TRUTH.center
                samples = [np.vstack(pair) for pair in zip(samples, far, strict=True)]
            kept, excluded = (
                fit_all(partial(fit_ellipse, intervals=False, keep_strays=keep), samples)
                for keep in (True, False)
            )
            named = round(100 * np.mean([bool(fit.strays) for fit in excluded]), 1)
            yield [
                name,
                scale,
                str(named),
                format_errors(kept, TRUTH),
                format_errors(excluded, TRUTH),
            ]


def measure_speed(random: np.random.Generator) -> Iterator[list[object]]:
    for count in (40, 1000, 10_000, 100_000):
        points, repeats = (
            make_half_ellipse(0, count) + random.normal(0, NOISE, (count, 2)),
            2 + 8000 // count,
        )
        fit = partial(fit_ellipse, points, intervals=False)
        baseline = partial(EllipseModel.from_estimate, points)
        rounds = [
            (cpu_seconds(fit, repeats), cpu_seconds(baseline, 10 * repeats)) for _ in range(5)
        ]
        ours, theirs = np.median(rounds, axis=0)
        tracemalloc.start()
        fit_ellipse(points)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield [count, ours * 1e3, ours / theirs, peak / 1e6]


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 2000
    random = np.random.default_rng(int(sys.argv[2]) if sys.argv[2:] else 2028)
    header = ["Half", "Method", "Error: median / 90th", "Median bias", "Failures", "Coverage, %"]
    table(header, run_experiment(trials, random))
    print_other_noise(trials // 5, random)
    table(["Points", "bootstrap, ms", "Times scikit-image", "Peak MB"], measure_speed(random))
    header = ["Ellipse", "Outlier at, radii", "Any excluded, %", "Error, all kept", "Error"]
    table(header, measure_outliers(trials // 5, np.random.default_rng(0)))
