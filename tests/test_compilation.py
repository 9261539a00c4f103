import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fsdelib as fsde
from fsdelib.compilation import compile_kernel

FIT_AND_PLOT = """
import io, json
import numpy as np
import fsdelib as fsde
from fsdelib import noise

result = fsde.fit(np.load("series.npy"), dt=0.1)
result.plot()
import matplotlib.pyplot as plt
image = io.BytesIO()
plt.savefig(image, format="png")
print(json.dumps({
    "package": fsde.__file__,
    "cache_path": noise._fill_normals.stats.cache_path,
    "params": dict(result.params),
    "image_size": image.tell(),
}))
"""


def divide(numerator, denominator):
    return numerator / denominator


def test_kernel_is_cached_and_divides_by_zero_like_numpy():
    kernel = compile_kernel()(divide)
    assert kernel(1.0, 0.0) == np.inf
    assert kernel.stats.cache_path is not None


@pytest.mark.slow
def test_fit_and_plot_work_with_no_writable_cache_directory(tmp_path, theta):
    # Permission bits do not restrict root. A regular file with the name of each cache directory
    # makes that directory impossible to create for every user.
    package = tmp_path / "fsdelib"
    shutil.copytree(
        Path(fsde.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    for directory in {source.parent for source in package.rglob("*.py")}:
        (directory / "__pycache__").touch()
    home = tmp_path / "home"
    home.touch()
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("NUMBA_", "XDG_", "MPL", "PYTHONPYCACHE"))
    }
    environment |= {"HOME": str(home), "PYTHONPATH": str(tmp_path), "MPLBACKEND": "agg"}
    y = fsde.simulate(fsde.FOU(), theta, 300, dt=0.1, seed=0)
    np.save(tmp_path / "series.npy", y)

    process = subprocess.run(
        [sys.executable, "-c", FIT_AND_PLOT],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        timeout=600,
    )

    assert process.returncode == 0, process.stderr
    assert "Traceback" not in process.stderr  # Matplotlib logs that it uses a temporary directory
    report = json.loads(process.stdout)
    assert Path(report["package"]).parent == package
    assert report["cache_path"] is None
    assert report["params"] == pytest.approx(dict(fsde.fit(y, dt=0.1).params), rel=1e-6)
    assert report["image_size"] > 0
