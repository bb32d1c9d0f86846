"""Properties of the conic arithmetic, on arbitrary ellipses."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from yawgate.bias import compute_median
from yawgate.ellipse import conics

coordinates = st.floats(-1, 1)
shapes = st.tuples(*[coordinates] * 5).map(np.array)
"""Axis ratios up to 17."""
seeds = st.integers(0, 1000)


def sample_ellipse(shape, start=0, length=2 * np.pi, count=30):
    center, major, minor, angle = conics.to_axes(shape)
    t = start + np.linspace(0, length, count, endpoint=False)
    return center + (major * np.cos(t) + 1j * minor * np.sin(t)) * np.exp(1j * angle)


def add_noise(points, sigma, seed):
    return points + np.random.default_rng(seed).normal(0, sigma, (len(points), 2)) @ [1, 1j]


@given(shapes, st.floats(0, 2 * np.pi), st.floats(1.5, 2 * np.pi), st.integers(5, 50))
def test_the_direct_fit_recovers_an_exact_arc(shape, start, length, count):
    conic = conics.fit_direct(sample_ellipse(shape, start, length, count))
    assert conics.to_shape(conic) == pytest.approx(shape, abs=1e-3)


@given(shapes, seeds)
def test_the_direct_fit_solves_fitzgibbons_eigenproblem(shape, seed):
    points = add_noise(sample_ellipse(shape, length=3), 0.1, seed)
    terms, constraint = conics.compute_monomials(points), np.zeros((6, 6))
    constraint[0, 2], constraint[1, 1], constraint[2, 0] = 2, -1, 2
    values, vectors = np.linalg.eig(np.linalg.solve(terms @ terms.T, constraint))
    expected = conics.to_shape(vectors[:, values.real.argmax()].real)
    assert conics.to_shape(conics.fit_direct(points)) == pytest.approx(expected, abs=1e-5)


@given(st.lists(shapes, min_size=1, max_size=6), seeds)
def test_a_batch_gives_the_fits_of_its_members(batch, seed):
    points = np.array([add_noise(sample_ellipse(shape), 0.05, seed) for shape in batch])
    expected = np.array([conics.fit_direct(member) for member in points])
    assert conics.fit_direct(points) == pytest.approx(expected, abs=1e-6)


@given(shapes, st.floats(-0.9, 3))
def test_projection_inverts_a_step_along_the_normal(shape, fraction):
    _, major, minor, _ = conics.to_axes(shape)
    closest, normals = conics.project_points(shape, sample_ellipse(shape))
    distance = fraction * minor**2 / major  # inside, less than the smallest radius of curvature
    points = closest + distance * normals
    distances = conics.compute_signed_distances(points, *conics.project_points(shape, points))
    assert distances == pytest.approx(np.full(len(points), distance), abs=1e-4 * minor)


@given(shapes, seeds)
def test_the_geometric_fit_is_no_further_from_the_points_than_the_direct_fit(shape, seed):
    points = add_noise(sample_ellipse(shape, length=4), 0.05, seed)[None]
    direct, geometric = (
        np.square(conics.compute_geometric_residuals(fit(points), points)[0]).sum()
        for fit in (conics.fit_direct, conics.fit_geometric)
    )
    assert geometric <= direct * (1 + 1e-9)


@given(st.lists(coordinates, min_size=1, max_size=9))
def test_the_median_equals_numpys(values):
    assert compute_median(np.array(values)) == np.median(values)
