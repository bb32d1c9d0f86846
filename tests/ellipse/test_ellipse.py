import json

import numpy as np
import pytest
from helpers import DATA, assert_rejected, needs_data, parse_json_lines, yawgate
from PIL import Image

from yawgate import EllipseError, InputError, YawgateError, fit_ellipse
from yawgate.bias import resampled_noise, target_estimate
from yawgate.ellipse.points import read_points

METHODS = "bootstrap", "unbiased", "direct", "sampson"


def make_arc(
    center=0j, major=2.32, minor=1.4, angle=20, degrees=(-90, 90), count=40, noise=0, seed=0
):
    t = np.radians(np.linspace(*degrees, count))
    z = center + (major * np.cos(t) + 1j * minor * np.sin(t)) * np.exp(1j * np.radians(angle))
    return to_points(z) + np.random.default_rng(seed).normal(0, noise, (count, 2))


def to_points(z):
    return np.column_stack([z.real, z.imag])


def assert_ellipse(fit, center, major, minor, angle, tolerance, angle_tolerance=0.1):
    expected = center.real, center.imag, major, minor
    assert (*fit.center, fit.major, fit.minor) == pytest.approx(expected, abs=tolerance)
    assert angle is None or abs((fit.angle - angle + 90) % 180 - 90) <= angle_tolerance


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((7e6 + 4e6j, 5, 3, 70), {}),
        ((1e-9j, 4e-10, 1e-10, 150), {}),
        ((0j, 9, 9, None), {"degrees": (0, 315), "count": 8}),
        ((3j, 8, 2, 0), {"degrees": (0, 288), "count": 5}),
        ((0j, 8, 2, 90), {}),
        ((0j, 8, 2, 45), {"degrees": (0, 360)}),
        ((5 + 0j, 70, 40, 10), {"degrees": (20, 60)}),
        ((0j, 500, 1, 33), {"degrees": (0, 350)}),
    ],
    ids=["far", "tiny", "circle", "five", "upright", "diagonal", "short", "thin"],
)
def test_exact_points_give_their_ellipse(method, shape, options):
    points = make_arc(*shape[:3], shape[3] or 0, **options)
    for copies in (1, 3):
        assert_ellipse(fit_ellipse(points.repeat(copies, axis=0), method), *shape, shape[1] * 1e-4)


LINE = np.linspace(-2, 2, 9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("points", "cause"),
    [
        ([], "fewer than 5"),
        ([(1, 2), (3, 1), (0, 0), (5, 5)] * 4, "fewer than 5"),
        (to_points(LINE * (1 + 3j) + 900), "one line"),
        (to_points(np.append(LINE, 1j)), "all but one"),
        (to_points(np.cosh(LINE) + 1j * np.sinh(LINE)), "hyperbola"),
        (to_points(LINE + 1j * LINE**2), "parabola"),
        (to_points(np.append(LINE, LINE + 1j)), "parallel"),
        ([*make_arc(), (np.inf, 0)], "non-finite"),
        ([(1, 2, 3)] * 9, "shape"),
        ("points", "numbers"),
    ],
)
def test_degenerate_points_raise_an_error_with_the_cause(method, points, cause):
    with pytest.raises(EllipseError, match=cause):
        fit_ellipse(points, method)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(4))
def test_the_fit_follows_shifts_rotations_scaling_and_reordering(method, seed):
    random, points = np.random.default_rng(seed), make_arc(noise=0.1, seed=seed)
    fit = fit_ellipse(points, method)
    assert fit_ellipse(random.permutation(points), method) == fit
    scale, rotation = 10 ** random.uniform(-6, 6), random.uniform(0, 360)
    factor, shift = (
        scale * np.exp(1j * np.radians(rotation)),
        scale * complex(*random.normal(0, 50, 2)),
    )
    moved = fit_ellipse(to_points(points @ [1, 1j] * factor + shift), method)
    center = complex(*fit.center) * factor + shift
    assert_ellipse(
        moved, center, fit.major * scale, fit.minor * scale, fit.angle + rotation, 1e-4 * scale
    )


@pytest.mark.slow
def test_the_bootstrap_removes_the_bias_of_the_direct_fit_and_its_intervals_cover():
    samples = [make_arc(noise=0.16, seed=seed) for seed in range(120)]
    assert np.median([fit_ellipse(points, "direct").major for points in samples]) < 1.8
    fits = [fit_ellipse(points) for points in samples]
    assert np.median([fit.major for fit in fits]) == pytest.approx(2.32, abs=0.15)
    bounds = [fit.intervals["major"] for fit in fits]
    assert 0.82 < np.mean([low <= 2.32 <= high for low, high in bounds]) < 0.98


def test_a_short_arc_is_poorly_determined_and_a_full_one_is_not():
    assert fit_ellipse(make_arc(degrees=(0, 70), noise=0.03)).poorly_determined
    assert fit_ellipse(make_arc(degrees=(0, 350), noise=0.03)).poorly_determined is False
    assert fit_ellipse(make_arc(count=5)).intervals is None


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_any_cloud_gives_a_finite_ellipse_or_an_error(method):
    random, fitted_count = np.random.default_rng(0), 0
    for _ in range(60):
        points = random.integers(0, random.choice([3, 1000]), (random.integers(5, 14), 2))
        try:
            fit = fit_ellipse(points, method)
        except EllipseError:
            continue
        assert 0 < fit.minor <= fit.major and json.dumps(fit.to_dict(), allow_nan=False)
        fitted_count += 1
    assert fitted_count > 15


@needs_data
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_the_reference_cases(method):
    for name, case in json.loads((DATA / "ellipses/expected.json").read_text())["cases"].items():
        if case["expect"] == "refuse":
            with pytest.raises(YawgateError):
                fit_ellipse(read_points(DATA / "ellipses" / name).points, method)
            continue
        fit = fit_ellipse(read_points(DATA / "ellipses" / name).points, method)
        shape = complex(*case["centre"]), case["semi_major"], case["semi_minor"], case["angle_deg"]
        assert_ellipse(fit, *shape, *case["tolerance"].values())


@pytest.mark.parametrize(
    ("header", "row", "comma"),
    [
        ("", "{x},{y}", False),
        ("", "{x};{y}", True),
        ("", "  {x}   {y}", False),
        ("\ufeffRim of a cup\n\nY (px);n;X (px)\n", "{y};7;{x}\r\n;;", True),
        ("left\tdown\n", "{x}\t{y}", False),
        ("x,y\n", '"{x}","{y}"', True),
        ("y x\n", "{y} {x}", False),
        ("# y,x\n", "{y},{x}", False),
        ("# y, x\n", "{y} {x}", False),
        ("# Rim 3\n# columns: Y (px)  X (px)\n\n", "{y} {x}", False),
        ("Scan 12 of the rim\nid PointY PointX\n", "4 {y} {x}", False),
        ('"pos_y";"pos_x"\n', "{y};{x}", True),
        ("row,col\n", "{y},{x}", False),
        ("# the x and y of a rim\n", "{x},{y}", False),
    ],
)
def test_point_files_as_spreadsheets_save_them(tmp_path, header, row, comma):
    points = make_arc().round(5)
    cells = [[f"{v:.5f}".replace(".", "," if comma else ".") for v in point] for point in points]
    text = header + "\n".join(row.format(x=x, y=y) for x, y in cells)
    (tmp_path / "p.csv").write_text(text, encoding="utf-8")
    assert np.array_equal(read_points(tmp_path / "p.csv").points, points)


def test_a_heading_that_may_swap_the_axes_is_rejected(tmp_path):
    np.savetxt(tmp_path / "p.txt", make_arc(), header="y against x, in pixels")
    with pytest.raises(InputError, match="row 1: it names y before x"):
        read_points(tmp_path / "p.txt")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "outliers",
    [[(0, 0)], [(4, 3)], [(1e9, -3)], [(9, 9)] * 3, to_points(5 * 1j ** np.linspace(0, 3, 10))],
)
def test_gross_outliers_are_excluded_and_listed(method, outliers):
    points = make_arc(degrees=(0, 350), count=60, noise=0.02)
    fit = fit_ellipse(np.insert(points, 7, outliers, axis=0), method)
    assert fit == fit_ellipse(points, method)
    assert fit.strays == tuple(range(7, 7 + len(outliers)))


@pytest.mark.slow
def test_noise_and_isolated_points_on_the_far_side_are_not_outliers():
    for seed in range(20):
        heavy = make_arc() + np.random.default_rng(seed).laplace(0, 0.11, (40, 2))
        sparse = np.vstack([make_arc(degrees=(0, 80)), make_arc(degrees=(170, 280), count=3)])
        sparse += np.random.default_rng(seed).normal(0, 0.02, sparse.shape)
        for points in (
            heavy,
            sparse,
            make_arc(count=12, noise=0.1, seed=seed),
            (40 * make_arc()).round(),
        ):
            assert fit_ellipse(points, "direct").strays == ()


@pytest.mark.slow
def test_the_command_names_the_rows_that_it_excludes(tmp_path):
    path, points = tmp_path / "p.csv", make_arc(30 + 10j, degrees=(0, 350), noise=0.01)
    points[5] = 36, 12
    rows = [f"p,{x:.2f},{y:.2f}" for x, y in [*points, points.sum(axis=0)]]
    path.write_text("\n".join(["name,x,y", *rows]))
    done = yawgate("ellipse", path, "--json", "--plot", tmp_path / "p.png")
    (fit,) = parse_json_lines(done)
    assert fit["major"] == pytest.approx(2.32, abs=0.02) and fit["stray_rows"] == [7]
    assert "row 42, which holds the totals" in done.stderr and "row 7, far off" in done.stderr
    assert parse_json_lines(yawgate("ellipse", path, "--json", "--keep-strays"))[0]["major"] > 2.5


@pytest.mark.slow
def test_the_command_prints_and_plots_the_fit(tmp_path):
    path = tmp_path / "p.csv"
    np.savetxt(path, make_arc(noise=0.02), delimiter=",")
    (fit,) = parse_json_lines(yawgate("ellipse", path, "--json", "--plot", tmp_path / "p.png"))
    expected = fit_ellipse(make_arc(noise=0.02)).to_dict() | {"stray_rows": []}
    assert fit == json.loads(json.dumps(expected))
    assert Image.open(tmp_path / "p.png").size == (800, 800)
    for text, cause in [("1,2\n3,oops\n", "row 2"), ("1,5,2,5\n", "found 4"), ("", "no points")]:
        path.write_text(text)
        assert_rejected(yawgate("ellipse", path), "p.csv", cause)


@pytest.mark.slow
def test_the_plot_replaces_neither_the_points_nor_a_file_of_another_kind(tmp_path):
    points, other = tmp_path / "points.png", tmp_path / "notes.png"
    np.savetxt(points, make_arc(), delimiter=",")
    other.write_text("not an image")
    (tmp_path / "link.png").hardlink_to(points)
    before = points.read_bytes(), other.read_bytes()
    assert_rejected(yawgate("ellipse", points, "--plot", tmp_path / "link.png"), "the input")
    assert_rejected(yawgate("ellipse", points, "--plot", other), "not an image")
    assert (points.read_bytes(), other.read_bytes()) == before


@pytest.mark.parametrize("inversion", ["steps", "grid"])
@pytest.mark.parametrize(("center", "factor"), [("mean", 6 / 5), ("median", 2 ** (1 / 5))])
def test_target_estimation_of_a_uniform_bound_matches_the_known_answer(inversion, center, factor):
    noise = np.random.default_rng(0).random((4000, 5))

    def refit(bound, noise):
        return (bound * noise).max(axis=1)

    corrected = target_estimate(10, refit, noise, center=center, inversion=inversion)
    assert corrected == pytest.approx([10 * factor], rel=0.015)


def test_the_grid_rejects_a_median_function_that_is_not_monotonic():
    noise = resampled_noise(np.linspace(-2, 2, 30), parameters=1)
    with pytest.raises(InputError, match="monotonic"):
        target_estimate(0, lambda theta, e: theta**2 + e[:, 0], noise, inversion="grid")
