import pytest

from tests.projects import understudy


@pytest.mark.parametrize("sizes", [["big"], ["1", "2"], ["1", "pump=2"], ["pump=1", "pump=2"]])
def test_sizes_that_are_no_numbers_or_that_conflict_are_refused(sizes, tmp_path):
    with pytest.raises(SystemExit, match="--size: expected one number"):
        understudy(tmp_path, "experiment", *(f"--size={x}" for x in sizes))
