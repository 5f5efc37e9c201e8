import shutil
import subprocess
import sys

from reranker.core import compiled

KERNEL = "from core.compiled import kernel\n{}\n@kernel\ndef {}():\n    return {}\n"


def test_a_cached_kernel_follows_a_change_in_another_file(tmp_path):
    (tmp_path / "core").mkdir()
    shutil.copy(compiled.__file__, tmp_path / "core")
    (folder := tmp_path / "ranking").mkdir()
    (folder / "outer.py").write_text(KERNEL.format("from ranking.inner import inner", "outer", "inner()"))
    for number in 1, 20:
        (folder / "inner.py").write_text(KERNEL.format("", "inner", number))
        program = "from ranking.outer import outer; print(outer())"
        assert int(subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)) == number
