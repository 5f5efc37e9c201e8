"""Runs the Dockerfile's steps without Docker, with its paths moved into a folder and its port to a free one.

What differs from a build: Python is the tests' own, `useradd` does nothing, and pip finds the declared dependencies
already installed. Nothing else of the tests' environment can be imported.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import warnings
from configparser import ConfigParser
from importlib.metadata import distribution
from pathlib import Path
from string import Template

from packaging.requirements import Requirement

from perf.servers import free_port
from perf.servers.packages import ROOT

CHECKOUT = Path(__file__).parents[2]


class Image:
    def __init__(self, root):
        self.root, self.port, self.declared = root, free_port(), {}
        self._folder, self._user = root, []
        tools = root / "bin"
        tools.mkdir()
        (tools / "python").symlink_to(Path(sys.executable).resolve())
        (tools / "useradd").symlink_to(shutil.which("true"))
        outside = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "PYTHON"))}
        self.environment = outside | {"PATH": f"{tools}:{os.defpath}", "PYTHONPATH": str(_dependencies(root / "lib"))}

    def build(self):
        for instruction, text in self._instructions():
            match instruction:
                case "ENV":
                    pairs = (pair.split("=", 1) for pair in shlex.split(text))
                    self.environment |= {name: Template(value).substitute(self.environment) for name, value in pairs}
                case "COPY":
                    _copy_context(Path(text.removeprefix(". ")))
                case "RUN":
                    self.run("sh", "-c", text)
                case "USER":
                    self.declared[instruction], self._user = text, self._switch_to(*text.split(":"))
                case "WORKDIR":
                    self._folder = Path(text)
                case "ENTRYPOINT" | "CMD" | "HEALTHCHECK":
                    self.declared[instruction] = json.loads(text[text.index("[") :])
                case "FROM" | "VOLUME" | "EXPOSE":
                    self.declared[instruction] = text
                case _:
                    raise NotImplementedError(instruction)

    def start(self, *command, variables=(), **options):
        options |= {"cwd": self._folder, "env": self.environment | dict(variables), "umask": 0o022, "text": True}
        return subprocess.Popen([*self._user, *map(str, command)], **options)

    def run(self, *command, status=0, variables=()):
        process = self.start(*command, variables=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        output, _ = process.communicate()
        assert process.returncode == status, output
        return output

    def _instructions(self):
        text = (CHECKOUT / "Dockerfile").read_text().replace("\\\n", "")
        text = re.sub(r"/(opt|var|usr/src)/", rf"{self.root}\g<0>", text.replace("8700", str(self.port)))
        text = text.replace("0.0.0.0", "127.0.0.1")
        if not ROOT:
            text = re.sub(r"-o \d+ -g \d+", "", text)
        return [line.split(maxsplit=1) for line in text.splitlines() if line and not line.startswith("#")]

    def _switch_to(self, user, group):
        """If Python lies in root's home, the user keeps the right to read anything, but never to write."""
        if not ROOT:
            return []
        plain = ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups"]
        for prefix in plain, [*plain, "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]:
            trial = [*prefix, "sh", "-c", "python -c 'import click'"]
            if not subprocess.run(trial, env=self.environment, cwd=self.root, capture_output=True).returncode:
                return prefix
        warnings.warn("No other user can run this Python, so the image's steps run as root.", stacklevel=1)
        return []


def _copy_context(target):
    everything, *allowed, left_out = re.findall(r"(?m)^[^#\n].*", (CHECKOUT / ".dockerignore").read_text())
    assert everything == "*"
    target.mkdir(parents=True)
    for source in (CHECKOUT / name.removeprefix("!") for name in allowed):
        if source.is_dir():
            shutil.copytree(source, target / source.name, ignore=shutil.ignore_patterns(left_out.removeprefix("**/")))
        else:
            shutil.copy(source, target)


def _dependencies(folder):
    """Links to the installed packages that setup.cfg requires, and those that they require."""
    folder.mkdir()
    setup = ConfigParser()
    setup.read(CHECKOUT / "setup.cfg")
    wanted, seen = list(map(Requirement, setup["options"]["install_requires"].strip().splitlines())), set()
    while wanted:
        if (requirement := wanted.pop()) in seen:
            continue
        seen.add(requirement)
        package = distribution(requirement.name)
        for name in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (folder / name).is_symlink():
                (folder / name).symlink_to(package.locate_file(name))
        wanted += [
            each
            for each in map(Requirement, package.requires or [])
            if not each.marker or any(each.marker.evaluate({"extra": extra}) for extra in ["", *requirement.extras])
        ]
    return folder
