import mujoco

from echelon.envs.mujoco_warnings import DIVERGENCE_WARNINGS


def test_the_slice_holds_exactly_the_warnings_of_divergence():
    numbers = range(DIVERGENCE_WARNINGS.start, DIVERGENCE_WARNINGS.stop)
    names = [mujoco.mjtWarning(number).name for number in numbers]
    assert names == ["mjWARN_BADQPOS", "mjWARN_BADQVEL", "mjWARN_BADQACC"]
