"""Distances, and random features of the Gaussian kernel (Rahimi and Recht, 2007)."""

import math

import torch
from torch import Tensor

_DISTANCES_AT_ONCE, _CACHED_DISTANCES = 2**22, 2**17


class RandomFeatures:
    """phi(x) . phi(y) approximates exp(-|x - y|^2 / (2 bandwidth^2))."""

    def __init__(self, size: int, count: int, bandwidth: float, generator: torch.Generator):
        device = generator.device
        self.frequencies = torch.randn(size, count, generator=generator, device=device) / bandwidth
        self.phases = 2 * math.pi * torch.rand(count, generator=generator, device=device)

    def __call__(self, points: Tensor) -> Tensor:
        """(N, size) -> (N, count)."""
        waves = torch.addmm(self.phases, points, self.frequencies).cos_()
        return waves.mul_(math.sqrt(2 / len(self.phases)))


def quantile(values: Tensor, level: float) -> float:
    """The nearest-rank quantile. Unlike torch.quantile it takes more than 16 million values."""
    return float(values.kthvalue(max(1, math.ceil(level * len(values)))).values)


def nearest_distances(points: Tensor, anchors: Tensor, rank: int = 1) -> Tensor:
    """Measure each of (N, D) points' distance to its `rank`-th nearest of (K, D) anchors."""
    chunks = points.split(max(1, _DISTANCES_AT_ONCE // len(anchors)))
    tables = (torch.cdist(chunk, anchors) for chunk in chunks)
    if rank == 1:
        return torch.cat([table.amin(1) for table in tables])
    return torch.cat([table.topk(rank, largest=False).values[:, -1] for table in tables])


def _argmin(table: Tensor) -> Tensor:
    """Find each row's argmin. On a CPU, NumPy's is five times as fast as torch's."""
    return torch.from_numpy(table.numpy().argmin(1)) if table.is_cpu else table.argmin(1)


def distances_to_nearest(points: Tensor, anchors: Tensor) -> Tensor:
    """Measure each (..., D) point's distance to its nearest anchor, with a cheap gradient."""
    with torch.no_grad():
        rows, lengths = points.reshape(-1, points.shape[-1]), anchors.square().sum(-1)
        chunks = rows.split(max(1, _CACHED_DISTANCES // len(anchors)))
        nearest = torch.cat([_argmin(lengths.addmm(x, anchors.T, alpha=-2)) for x in chunks])
    gaps = points - anchors.index_select(0, nearest).view_as(points)
    return (gaps.square().sum(-1) + 1e-12).sqrt()


def farthest_first(points: Tensor, anchors: Tensor, count: int) -> Tensor:
    """Pick rows of `points`, each the farthest from the anchors and earlier picks (k-center)."""
    gaps, chosen = nearest_distances(points, anchors), []
    for _ in range(count):
        chosen.append(row := gaps.argmax())
        gaps = gaps.minimum(torch.linalg.vector_norm(points - points[row], dim=1))
        gaps[row] = -1
    return torch.stack(chosen)


def largest_pairwise_distance(points: Tensor) -> Tensor:
    """(M, N, D) -> (N,): how far apart the two most distant of M points are."""
    first, second = torch.triu_indices(len(points), len(points), 1, device=points.device)
    return (
        points.index_select(0, first)
        .sub_(points.index_select(0, second))
        .square_()
        .sum(-1)
        .amax(0)
        .sqrt_()
    )
