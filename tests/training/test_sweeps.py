"""Sweeps: their runs, what they leave alone, and where they can run."""

import json
import shutil
from unittest import mock

import joblib
import numpy as np
import pytest

import crasp
from crasp.training.runs import Run

TINY = {"steps": 5, "count": 50, "test_count": 10, "length": (1, 4), "width": 8}

pytestmark = pytest.mark.usefixtures("briefly")


def test_every_combination_runs_once(tmp_path):
    def swept(**options):
        return crasp.sweep(["majority", "a*b*"], tmp_path, jobs=1, layers=[1, 2], **TINY, **options)

    first = swept(seed=[0])
    assert [(x.language, x.choices["layers"]) for x in first] == [
        ("majority", 1),
        ("majority", 2),
        ("a*b*", 1),
        ("a*b*", 2),
    ]
    assert [crasp.load_model(tmp_path / x.folder).num_layers for x in first] == [1, 2, 1, 2]
    shutil.rmtree(tmp_path / first[3].folder)
    with mock.patch.object(Run, "train", autospec=True, side_effect=Run.train) as train:
        second = swept(seed=[0, 1])
    assert train.call_count == 5
    assert [x.result.was_found for x in second] == [True, False] * 3 + [False] * 2
    assert json.loads((tmp_path / "sweep.json").read_text()) == second.to_dict()
    assert str(second).splitlines()[0].split()[:4] == ["language", "layers", "seed", "prediction"]
    assert [len(axes.lines) for axes in second.plot().axes] == [4, 4]


def test_a_run_keeps_its_folder_when_an_option_becomes_a_list(tmp_path):
    crasp.sweep(["majority"], tmp_path, jobs=1, **TINY)
    again = crasp.sweep(["majority"], tmp_path, jobs=1, seed=[0, 1], layers=[2], **TINY)
    assert [x.result.was_found for x in again] == [True, False]


def test_nothing_runs_if_one_run_is_impossible(tmp_path):
    with pytest.raises(crasp.CraspError, match="majority: with 3 heads"):
        crasp.sweep(["majority"], tmp_path, heads=[1, 3], **TINY)
    assert not list(tmp_path.iterdir())


def test_the_other_runs_are_saved_if_one_fails(tmp_path, monkeypatch):
    monkeypatch.setattr("crasp.training.guide.guided._VALIDATION", 100)
    with pytest.raises(crasp.CraspError, match="1 of the runs failed, and the others are saved"):
        crasp.sweep(
            ["majority"],
            tmp_path,
            jobs=1,
            guide=True,
            layers=[1, 2],
            steps=0,
            count=300,
            test_count=5,
        )
    assert len(list(tmp_path.rglob("training.json"))) == 1


def test_a_backend_that_returns_all_at_once(tmp_path):
    class AllAtOnce(joblib.parallel.ThreadingBackend):
        supports_return_generator = False

    with joblib.parallel_config(backend=AllAtOnce(), n_jobs=2):
        assert len(crasp.sweep(["a*b*"], tmp_path, seed=[0, 1, 2], **TINY)) == 3


@pytest.mark.filterwarnings("ignore")  # Dask has many of its own.
def test_a_dask_cluster_gives_the_same_models(tmp_path):
    from distributed import Client, LocalCluster

    languages = {"upper": crasp.rasp.tokens.map(lambda x: x.upper()), "regular": "a*b*"}
    options = {"alphabet": "ab", "seed": [0, 1], **TINY}
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
        mock.patch.object(Run, "_lesson", None),
    ):
        spread = crasp.sweep(languages, tmp_path / "spread", **options)
    alone = crasp.sweep(languages, tmp_path / "alone", jobs=1, **options)
    for first, second in zip(spread, alone, strict=True):
        weights = crasp.load_model(tmp_path / "spread" / first.folder).weights
        assert all(
            np.allclose(x, second.result.model.weights[k], atol=1e-3) for k, x in weights.items()
        )
