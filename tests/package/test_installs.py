"""The demo from an installed package, away from the checkout."""

import json
import subprocess
import sys

import pytest

from tests.helpers import REPOSITORY


def wheel(folder):
    """Built from the source distribution, as a release is."""
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, REPOSITORY], check=True)
    return f"{next(folder.glob('*.whl'))}[demo]"


def git_url(_):
    return f"slackwater[demo] @ git+file://localhost{REPOSITORY}"


@pytest.mark.timeout(900)
@pytest.mark.parametrize("requirement", [wheel, git_url])
def test_the_installed_demo_lends_to_batch_jobs(tmp_path, requirement):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    subprocess.run([tmp_path / "venv/bin/pip", "install", "--quiet", requirement(tmp_path)], check=True)
    command = [tmp_path / "venv/bin/slackwater", "demo", "--nodes=2", "--for=12", "--report-interval=1", "-o", "json"]
    lines = [json.loads(line) for line in subprocess.check_output(command, cwd=tmp_path).splitlines()]
    assert {"capacity", "placed", "recommended"} <= {
        line["decision"]["type"].split(".")[2] for line in lines if "decision" in line
    }
    assert [line["cluster"] for line in lines if "cluster" in line][-1]["batch"]["cpu_millicores"] > 0
