"""Ranks along the last axis, on any device."""

import torch


def average_ranks(values: torch.Tensor, tolerance: float = 0) -> torch.Tensor:
    """From 1, in float64. Values within `tolerance` of the next tie, and share their mean rank."""
    rows = values.reshape(-1, values.shape[-1])
    # On a CPU, NumPy sorts faster.
    order = torch.from_numpy(rows.numpy().argsort()) if rows.is_cpu else rows.argsort()
    places = torch.arange(1, rows.shape[1] + 1, dtype=torch.float64, device=rows.device)
    ranks = places.new_empty(rows.shape).scatter_(1, order, places.expand(rows.shape))
    rises = rows.gather(1, order).diff() > tolerance
    tied = (~rises).any(1).nonzero().flatten()
    if len(tied):
        edge = rises.new_ones(len(tied), 1)
        first = (torch.cat([edge, rises[tied]], 1) * places).cummax(1)[0]
        ends = torch.where(torch.cat([rises[tied], edge], 1), places, torch.inf)
        last = ends.flip(1).cummin(1)[0].flip(1)
        ranks[tied] = torch.empty_like(first).scatter_(1, order[tied], (first + last) / 2)
    return ranks.view(values.shape)
