import numpy as np
import pytest
from annotated_types import Ge, Le
from pydantic import ValidationError

import segcore
from benchmarks import parameters
from segcore import Params
from segcore.evaluation.sample import sample_scene
from segcore.params.group import Group
from segcore.params.presets import PRESETS


def test_a_preset_fills_in_only_what_is_not_given():
    params = Params(preset="paper", energy={"pairwise": 1})
    assert (params.energy.pairwise, params.energy.colour, params.flow.algorithm) == (
        1,
        0.31,
        "sift",
    )


@pytest.mark.parametrize("preset", ["balanced", *PRESETS])
def test_resolved_parameters_come_back_unchanged(preset):
    params = Params(preset=preset)
    assert Params.model_validate_json(params.model_dump_json()) == params


def test_a_number_of_layers_chooses_that_method_unless_one_is_named():
    assert Params(layers=3) == Params(method="layers", layers=3)
    assert Params(method="regions", layers=3).method == "regions"


def test_later_layers_win_field_by_field():
    params = Params.layered({"energy": {"colour": 1, "prior": 2}}, {"energy": {"prior": 3}})
    assert (params.energy.colour, params.energy.prior) == (1, 3)


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"regoins": 5}, "regoins"),
        ({"regions": 5}, "regions"),
        ({"energy": {"colour": float("nan")}}, "energy.colour"),
        ({"preset": ["fast"]}, "preset"),
        ({"preset": "paper", "energy": 3}, "energy"),
        ({"cuts": {"add": [3], "remove": [3]}}, "frame 3 is in both"),
        ({"start": 2, "end": 1}, "must be after start"),
    ],
)
def test_a_bad_parameter_is_named(given, named):
    with pytest.raises(ValidationError, match=named):
        Params.model_validate(given)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.slow
def test_the_engine_runs_at_the_bounds_of_its_parameters(seed):
    rng = np.random.default_rng(seed)
    given = {"preset": ["balanced", "quality", "paper"][seed % 3], "regions": [10, 1000][seed % 2]}
    for name, group in Params():
        if isinstance(group, Group):
            given[name] = {}
            for key, field in type(group).model_fields.items():
                bounds = [
                    getattr(m, "ge", getattr(m, "le", None))
                    for m in field.metadata
                    if isinstance(m, Ge | Le)
                ]
                if bounds:
                    given[name][key] = bounds[rng.integers(len(bounds))]
    frames = sample_scene((48, 32), 10).frames(10)
    labels = list(segcore.segment(frames, Params.model_validate(given)))
    assert np.shape(labels) == (10, 32, 48) and np.min(labels) >= 1


def test_the_parameter_reference_is_current():
    assert parameters.PAGE.read_text() == parameters.page(), "run python -m benchmarks.parameters"
