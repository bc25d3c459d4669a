import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline.maths.advantages import generalised_advantages
from pipeline.maths.kernels import (
    RandomFeatures,
    largest_pairwise_distance,
    nearest_distances,
    quantile,
)
from pipeline.maths.linear import conjugate_gradient, ridge


def test_advantages_by_hand():
    # Column 0 goes on, column 1 falls at its second step, column 2 is cut there.
    rewards, values = torch.ones(3, 3), torch.full((3, 3), 2.0)
    terminated, truncated = torch.zeros(2, 3, 3, dtype=torch.bool)
    terminated[1, 1] = truncated[1, 2] = True
    result = generalised_advantages(rewards, values, 2 * values, terminated, truncated, 0.5, 0.5)
    assert result.T.tolist() == [[1.3125, 1.25, 1.0], [0.75, -1.0, 1.0], [1.25, 1.0, 1.0]]


@given(st.lists(st.tuples(st.floats(-5, 5), st.booleans()), min_size=1, max_size=20))
def test_advantages_without_a_critic_are_discounted_returns(steps):
    rewards, falls = (torch.tensor(column)[:, None] for column in zip(*steps, strict=True))
    zeros = torch.zeros_like(rewards)
    result = generalised_advantages(rewards, zeros, zeros, falls, zeros.bool(), 0.9, 1.0)
    expected = 0.0
    for t in reversed(range(len(steps))):
        expected = steps[t][0] + (0 if steps[t][1] else 0.9 * expected)
        assert result[t, 0] == pytest.approx(expected, abs=1e-4)


@given(st.integers(1, 8), st.integers(0, 1000))
def test_conjugate_gradient_solves_and_survives_extra_steps(size, seed):
    root = torch.randn(size, size + 1, generator=torch.Generator().manual_seed(seed)).double()
    matrix, target = root @ root.T + torch.eye(size), root[:, 0]
    solution = conjugate_gradient(lambda v: matrix @ v, target, 30)
    torch.testing.assert_close(solution, torch.linalg.solve(matrix, target))


def test_random_features_give_the_gaussian_kernel(generator):
    points = torch.randn(20, 3, generator=generator)
    features = RandomFeatures(3, 20_000, 1.5, generator)(points)
    exact = torch.exp(-torch.cdist(points, points).square() / (2 * 1.5**2))
    torch.testing.assert_close(features @ features.T, exact, atol=0.03, rtol=0)


def test_quantile_one_is_the_maximum():
    values = torch.arange(100.0, 0, -1)
    assert [quantile(values, level) for level in (0.001, 0.5, 0.99, 1.0)] == [1, 50, 99, 100]


def test_distances():
    points = torch.tensor([[0.0, 0], [3, 4], [1, 0]])
    assert largest_pairwise_distance(points[:, None]).tolist() == [5]
    assert nearest_distances(points, torch.tensor([[0.0, 0], [3, 2]])).tolist() == [0, 2, 1]


@given(st.integers(0, 100), st.integers(1, 4), st.sampled_from([1e-3, 1.0, 1e3]))
def test_ridge_residuals_are_those_of_refitting_without_the_row(seed, width, unit):
    generator = torch.Generator().manual_seed(seed)
    inputs = unit * (5 + torch.randn(12, width, generator=generator, dtype=torch.float64))
    targets = torch.randn(12, 2, generator=generator, dtype=torch.float64)
    others = torch.cat([inputs[1:], torch.ones(11, 1)], 1)
    solution = torch.linalg.lstsq(others, targets[1:]).solution
    expected = targets[0] - inputs[0] @ solution[:-1] - solution[-1]
    torch.testing.assert_close(ridge(inputs, targets, 1e-12)[2][0], expected, atol=1e-5, rtol=1e-5)
