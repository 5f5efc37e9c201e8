import shutil
import subprocess
import sys

from reranker import compiled

KERNEL = "from compiled import kernel\n{}\n@kernel\ndef {}():\n    return {}\n"


def test_a_cached_kernel_follows_a_change_in_another_file(tmp_path):
    shutil.copy(compiled.__file__, tmp_path)
    (folder := tmp_path / "ranking").mkdir()
    (folder / "outer.py").write_text(KERNEL.format("from ranking.inner import inner", "outer", "inner()"))
    for number in 1, 20:
        (folder / "inner.py").write_text(KERNEL.format("", "inner", number))
        program = "from ranking.outer import outer; print(outer())"
        assert int(subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)) == number
