import subprocess
import sys
from pathlib import Path

from perf.installation import Installation


def test_a_program_written_for_release_0_1_runs_unchanged(tmp_path):
    installation = Installation(tmp_path, api_key="api", admin_key="admin")
    with installation.serving() as served:
        command = [sys.executable, Path(__file__).with_name("written_for_0_1.py"), served.url]
        assert subprocess.check_output(command, cwd=tmp_path, env=installation.environment) == b"403\n"
