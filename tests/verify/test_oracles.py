"""`verify` on user-style programs, against simulations in plain scikit-learn."""

import json
import math
from pathlib import Path

import pytest
from click.testing import CliRunner

from leaklint.cli import main

FIXTURES = Path(__file__).parents[2] / "fixtures" / "verify"
SETUPS = {each["name"]: each for each in json.loads((FIXTURES / "null_bias.json").read_text())["setups"]}
AGGREGATIONS = {"pooled out-of-fold": "pooled", "mean of folds": "mean-of-folds", "one hold-out set": "holdout"}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    environment = {"XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache"))}
    arguments = ["verify", str(FIXTURES), "--format", "json", "--repeats", "30", "--jobs", "1"]
    done = CliRunner().invoke(main, arguments, env=environment)
    assert done.exit_code == 0, done.output
    return [each for each in json.loads(done.stdout)["results"] if each["data"] == "null"]


@pytest.mark.parametrize("name", SETUPS)
def test_agrees_with_the_reference(name, results):
    expected = SETUPS[name]
    (result,) = (each for each in results if Path(each["finding"]["path"]).stem == name)
    assert result["finding"]["code"] == expected["rule"]
    assert [result[key] for key in ("n_samples", "n_features", "metric")] == [
        expected[key] for key in ("n_samples", "n_features", "metric")
    ]
    assert result["aggregation"] == AGGREGATIONS[expected["setup"]["aggregation"]]
    assert result["chance"] == expected["chance"]
    assert not any("stand-in" in each for each in result["assumptions"])
    for ours, mean, se in (
        ("leaked", "leaked_mean", "leaked_se"),
        ("in_fold", "in_fold_mean", "in_fold_se"),
        ("bias", "optimism", "difference_se"),
    ):
        assert abs(result[ours]["mean"] - expected[mean]) < 4 * math.hypot(result[ours]["se"], expected[se])
