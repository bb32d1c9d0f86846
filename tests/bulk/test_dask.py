"""Runs the Dask program of docs/bulk.md on a local cluster."""

import re

import pandas as pd
import pytest
from distributed import LocalCluster
from helpers import ROOT
from PIL import Image


@pytest.mark.slow
def test_documented_program_writes_parquet(tmp_path, photo, estimator):
    program = {"__name__": "__main__"}  # so that its functions are pickled by value
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/bulk.md").read_text(), re.S)[1], program)
    paths = [str(tmp_path / name) for name in ("visitor.png", "blank.png", "missing.png")]
    photo.save(paths[0])
    Image.new("L", (64, 64)).save(paths[1])
    loopback = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", protocol="tcp", **loopback
    ) as cluster:
        program["write_parquet"](cluster.scheduler_address, paths, tmp_path / "heads")
    table = pd.read_parquet(tmp_path / "heads")
    (expected,) = estimator.estimate(paths[0])
    assert table.source.tolist() == paths
    assert table.loc[0, ["x", "y", "w", "h"]].tolist() == expected.to_dict()["box"]
    assert table.yaw[0] == expected.to_dict()["yaw"] and table.yaw[1:].isna().all()
    assert table.error[:2].isna().all() and "No such file" in table.error[2]
