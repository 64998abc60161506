"""Studies: their figures, and that no worker, interruption or failure changes them."""

import multiprocessing
import os
import signal

import numpy as np
import pytest

import symcount as sc
from numeric.studies.checkpoint import Checkpoint
from numeric.studies.design import Design
from numeric.studies.workers import completed


def run(**options):
    defaults = {"estimators": ["yw"], "tests": ["specified", "yw"], "replications": 60, "workers": 1}
    return sc.study("inar1", {"alpha": [0.3, 0.8], "lam": 1}, 100, **defaults | options)


@pytest.fixture(scope="module")
def table():
    return run().to_csv()


def test_figures_against_exact_ones():
    (row,) = sc.study("iid", {"lam": 4}, 100, estimators=["yw"], replications=2000, workers=1).rows
    assert abs(row["bias"]) < 3 * row["bias_mcse"]
    assert abs(row["rmse"] - 0.2) < 3 * row["rmse_mcse"]
    assert abs(row["coverage"] - 0.95) < 3 * row["coverage_mcse"]
    assert row["bias_mcse"] == pytest.approx(0.2 / 2000**0.5, rel=0.05)
    assert row["rmse_mcse"] == pytest.approx(0.2 / 4000**0.5, rel=0.1)


def test_the_seed_matters(table):
    assert run(seed=1).to_csv() != table


def test_a_tests_figures_do_not_depend_on_the_other_tests():
    test = {"method": "specified", "calibration": "bootstrap", "replications": 19}
    alone, second = (run(estimators=[], tests=tests, level=0.5).rows for tests in ([test], ["yw", test]))
    assert alone == second[1::2]


def test_two_workers_give_the_same_though_one_is_killed(table, tmp_path, monkeypatch):
    others, killed, save = set(multiprocessing.active_children()), [], Checkpoint.save

    def save_and_kill(self, task, tally):
        save(self, task, tally)
        if not killed:
            killed.append(next(iter(set(multiprocessing.active_children()) - others)).pid)
            os.kill(killed[0], signal.SIGKILL)

    monkeypatch.setattr(Checkpoint, "save", save_and_kill)
    assert run(workers=2, checkpoint=tmp_path / "study").to_csv() == table
    assert killed


def test_workers_that_always_die_are_an_error():
    with pytest.raises(sc.SymcountError, match="keep dying"):
        list(completed(os._exit, iter([(1,)]), 1, 2, None))


def test_dask_cluster(table):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    loopback = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(**options, **loopback) as cluster, distributed.Client(cluster) as client:
        assert run(client=client).to_csv() == table


@pytest.mark.parametrize(("lines", "extra", "redone"), [(7, 0, 0), (3, 0, 4), (3, 20, 4), (0, 20, 6)])
def test_resuming_redoes_only_what_is_missing(table, tmp_path, monkeypatch, lines, extra, redone):
    path, calls, work = tmp_path / "study", [], Design.run
    run(checkpoint=path)
    whole = path.read_bytes()
    path.write_bytes(whole[: sum(map(len, whole.splitlines(keepends=True)[:lines])) + extra])
    monkeypatch.setattr(Design, "run", lambda *arguments: calls.append(1) or work(*arguments))
    assert run(checkpoint=path).to_csv() == table
    assert len(calls) == redone
    assert path.read_bytes() == whole


def test_a_checkpoint_can_be_extended(table, tmp_path):
    run(checkpoint=tmp_path / "study", replications=30)
    assert run(checkpoint=tmp_path / "study").to_csv() == table


def test_unusable_checkpoints_are_refused_and_kept(tmp_path):
    path = tmp_path / "study"
    run(checkpoint=path, replications=5)
    before = path.read_bytes()
    with pytest.raises(sc.SymcountError, match="not a checkpoint of this study"):
        run(checkpoint=path, seed=2)
    assert path.read_bytes() == before
    for line in (b"{]\n", b"5\n", b"[[9, 0, 25], {}]\n", b'[[0, 0, 25], {"yw||failed": "x"}]\n'):
        path.write_bytes(before + line)
        with pytest.raises(sc.SymcountError, match="damaged"):
            run(checkpoint=path)
    for unusable in (tmp_path, tmp_path / "missing" / "study"):
        with pytest.raises(sc.SymcountError, match="cannot be used"):
            run(checkpoint=unusable)


def test_failed_and_inadmissible_runs_are_counted():
    found = sc.study("inar1", {"alpha": 0.05, "lam": 0.1}, 15, estimators=["yw"], tests=["yw"], replications=200)
    alpha, _, test = found.rows
    assert 0 < alpha["failed"] < 200
    assert 0 < alpha["inadmissible"] <= 200 - alpha["failed"] - alpha["intervals"]
    assert test["failed"] == 200
    assert np.isnan(test["rejection"])
    assert sum(failure["runs"] for failure in found.failures) == alpha["failed"] + 200
    assert "too few cells" in str(found)


def test_a_series_that_could_not_be_tested_is_not_a_rejection():
    found = sc.gof_power("inar1", "iid", {"lam": 0.05}, 30, replications=25, method="yw")
    assert (found.power, found.failed) == (0, 25)


def test_cells_may_be_an_array():
    assert run(tests=[{"cells": np.array([1, 2, 4])}], replications=2).rows[2]["procedure"].endswith("(1, 2, 4)")


@pytest.mark.parametrize(
    "options",
    [
        {"estimators": [], "tests": []},
        {"estimators": ["best"]},
        {"tests": [{"cell": 1}]},
        {"replications": 0},
        {"workers": 0},
        {"fixed": ["beta"]},
        {"level": 2},
        {"client": "a cluster"},
    ],
)
def test_bad_options(options):
    with pytest.raises(sc.SymcountError):
        run(**options)
