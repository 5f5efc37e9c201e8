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


def test_processes_that_start_together_compile_a_kernel_once(tmp_path):
    (tmp_path / "core").mkdir()
    shutil.copy(compiled.__file__, tmp_path / "core")
    inner = "from core.compiled import subroutine\n@subroutine\ndef inner():\n    return 7"
    (tmp_path / "shared.py").write_text(KERNEL.format(inner, "outer", "inner()"))
    program = "from shared import *; input(); assert outer() == inner() == 7; print(len(outer.stats.cache_misses))"
    program = "import shared; print(flush=True); " + program
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, **pipes) for _ in range(2)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    assert sorted(int(process.communicate()[0]) for process in processes) == [0, 1]
