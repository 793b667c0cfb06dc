import os

import pytest


@pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")
def test_real_kills_a_full_disk_and_two_runs_at_once(tmp_path):
    from scripts.stress import stress

    ends = stress(tmp_path, kill_count=3, disk_count=1, race_count=1, series=20)
    assert (sum(ends["kills"].values()), ends["full disks"]) == (3, {"in the state": 1})
