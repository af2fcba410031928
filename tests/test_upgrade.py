from segcore.params import Params
from segcore.params.upgrade import upgrade_v1


def test_removed_weights_are_dropped_and_all_else_is_kept():
    stored = {"regions": 40, "merging": {"size": 0.01, "shape": 0.2, "error": 0.135}}
    upgraded = upgrade_v1(stored)
    assert upgraded == upgrade_v1(upgraded) == {"regions": 40, "merging": {"error": 0.135}}
    assert Params.model_validate(upgraded).merging.error == 0.135 and "size" in stored["merging"]
