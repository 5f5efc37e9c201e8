"""The Elasticsearch and OpenSearch builds that the tests can run on, and how each is put together."""

import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from perf.servers.packages import artefact, cached, installed, java_home

# What a full server has. The Elasticsearch builds on Maven Central come without these modules.
MODULES = frozenset({"templates", "analysis", "scripts", "joins", "version"})


class Distribution(NamedTuple):
    product: str
    version: str
    features: frozenset[str]  # What a test may ask for with `pytest.mark.needs`.
    plugins: tuple[str, ...] = ()

    @property
    def secured(self):
        return "security" in self.features

    def install(self):
        """The server's home folder, and that of a Java to run it."""
        if self.product == "elasticsearch":
            folder = cached(f"elasticsearch-{self.version}", self._unpack_elasticsearch)
            return folder / f"elasticsearch-{self.version}", java_home()
        # OpenSearch 2 needs the security manager, which Java has dropped since 21.
        prefix = installed("opensearch", self.version, "openjdk 21.*" if self.version < "3" else "openjdk")

        def add_plugins(home):
            shutil.copytree(prefix / "libexec/opensearch", home, dirs_exist_ok=True)
            (home / "plugins").mkdir(exist_ok=True)
            for plugin in self.plugins:
                _add_plugin(home, plugin)

        return cached("+".join([f"opensearch-{self.version}-home", *self.plugins]), add_plugins), prefix / "lib/jvm"

    def _unpack_elasticsearch(self, folder):
        coordinates = f"org.elasticsearch.distribution.integ-test-zip:elasticsearch:{self.version}:zip"
        shutil.unpack_archive(artefact(coordinates), folder)
        home = folder / f"elasticsearch-{self.version}"
        for program in home.glob("bin/*"):
            program.chmod(0o755)
        _add_email_analysis(home, self.version)
        if "templates" in self.features:
            _add_mustache(home, self.version)


def _elasticsearch(version, *features):
    return Distribution("elasticsearch", version, frozenset({"elasticsearch", "security", "self as remote", *features}))


DISTRIBUTIONS = {
    "opensearch": Distribution("opensearch", "3.5", MODULES | {"opensearch", "self as remote"}),
    "opensearch-secured": Distribution(
        "opensearch",
        "2.19",
        MODULES | {"opensearch", "security", "knn", "hybrid"},
        ("opensearch-security:2.19.3.0", "opensearch-knn:2.19.1.0", "neural-search:2.19.1.0"),
    ),
    "elasticsearch-9": _elasticsearch("9.2.0", "knn", "retrievers", "data streams"),
    "elasticsearch-8": _elasticsearch("8.19.21", "knn", "retrievers", "data streams"),
    "elasticsearch-8.6": _elasticsearch("8.6.2", "knn", "version"),
    "elasticsearch-7": _elasticsearch("7.17.28", "templates", "version"),
}


def _add_plugin(home, plugin):
    folder = home / "plugins" / plugin.partition(":")[0]
    shutil.unpack_archive(artefact(f"org.opensearch.plugin:{plugin}:zip"), folder)
    # A plugin names the one patch release that it was built for, which need not be the one that conda-forge has.
    descriptor = folder / "plugin-descriptor.properties"
    any_patch = r'dependencies={ opensearch: "~\1.0" }'
    descriptor.write_text(re.sub(r"(?m)^opensearch\.version=(\d+\.\d+).*", any_patch, descriptor.read_text()))


def _add_mustache(home, version):
    """Up to 7.17, the module's jar is published for the Java client's sake."""
    module = _new_module(home, version, "lang-mustache", "org.elasticsearch.script.mustache.MustachePlugin")
    shutil.copy(artefact(f"org.elasticsearch.plugin:lang-mustache-client:{version}"), module)
    shutil.copy(artefact("com.github.spullara.mustache.java:compiler:0.9.6"), module)
    reflection = 'permission java.lang.RuntimePermission "accessDeclaredMembers";'
    (module / "plugin-security.policy").write_text(f"grant {{ {reflection} }};")


def _add_email_analysis(home, version):
    module, tools = _new_module(home, version, "email-analysis", "EmailAnalysis"), java_home() / "bin"
    with TemporaryDirectory() as classes:
        source = Path(__file__).with_name("EmailAnalysis.java")
        subprocess.run([tools / "javac", "-proc:none", "-cp", home / "lib/*", "-d", classes, source], check=True)
        subprocess.run([tools / "jar", "cf", module / "email-analysis.jar", "-C", classes, "."], check=True)


def _new_module(home, version, name, classname):
    descriptor = {"name": name, "description": name, "classname": classname}
    descriptor |= {"version": version, "elasticsearch.version": version, "java.version": "17"}
    module = home / "modules" / name
    module.mkdir()
    (module / "plugin-descriptor.properties").write_text("".join(f"{k}={v}\n" for k, v in descriptor.items()))
    return module
