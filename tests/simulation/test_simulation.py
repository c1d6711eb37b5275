"""A few histories of the simulation; `make simulate` runs many. Each runs apart, since it replaces the clock."""

import subprocess
import sys
from pathlib import Path

import pytest


def simulate(*arguments):
    command = [sys.executable, "-m", "tests.simulation", *map(str, arguments)]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=600)


def test_the_invariants_hold_after_every_step():
    done = simulate("--steps", 4000)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("seed", [5, 17, 83, 159, 351, 396, 398, 443, 456, 523, 564, 791])
def test_histories_that_have_broken_an_invariant_hold(seed):
    done = simulate("--seed", seed, "--no-shrink")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("safeguard", "invariant"),
    [
        ("contents", "no claim is lost"),
        ("operators", "no claim is lost"),
        ("users", "no running pod's configuration is deleted"),
        ("instructions", "green only if true"),
        ("finished-jobs", "no finished job starts again"),
        ("one-at-a-time", "never two stateful copies"),
        ("stages", "no cluster runs a revision that its stage is not entitled to"),
        ("health", "green only if true"),
    ],
)
def test_it_notices_when_a_safeguard_is_taken_out(safeguard, invariant):
    done = simulate("--without", safeguard, "--steps", 60_000, "--no-shrink")
    assert f"breaks '{invariant}'" in done.stdout, done.stdout + done.stderr
