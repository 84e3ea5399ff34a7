import pytest

from slackwater.sandbox.errors import SandboxError
from slackwater.sandbox.scratch_cgroups import scratch_cgroups


@pytest.fixture
def driver():
    return "cgroupfs"


@pytest.fixture
def tree(tmp_path, driver):
    try:
        with scratch_cgroups(tmp_path / "cgroups", systemd=driver == "systemd") as tree:
            yield tree
    except SandboxError as error:
        pytest.skip(str(error))
