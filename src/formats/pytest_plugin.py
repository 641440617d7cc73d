"""Spares pytest-benchmark the parts of its report that benchbot does not read."""

from __future__ import annotations

from statistics import fmean
from typing import Any

import pytest

# In a shorter round, one step of the timer can be more than a percent.
SHORTEST_ROUND = 1e-6


@pytest.hookimpl(tryfirst=True, optionalhook=True)
def pytest_benchmark_generate_machine_info() -> dict[str, Any]:
    """Describing the processor takes up to a second, in each process."""
    return {"cpu": {}}


@pytest.hookimpl(tryfirst=True, optionalhook=True)
def pytest_benchmark_generate_commit_info() -> dict[str, Any]:
    return {}


@pytest.hookimpl(trylast=True, optionalhook=True)
def pytest_benchmark_update_json(output_json: dict[str, Any]) -> None:
    for benchmark in output_json["benchmarks"]:
        stats = benchmark["stats"]
        times = stats.pop("data", [])
        # A slow first call makes the harness time each call alone, however quick the others are.
        # Their median then stays on one step of the timer, while their mean follows a change.
        if times and stats["median"] * stats["iterations"] < SHORTEST_ROUND:
            stats["median"] = stats["min"] = fmean(time for time in times if time <= 3 * stats["median"])
