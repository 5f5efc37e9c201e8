"""The tutorial's commands, run as they are printed."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from perf.servers import free_port

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"


def test_the_tutorial_takes_a_cluster_from_shadow_to_on(tmp_path, cluster_url, connection, index_name):
    for place, id in enumerate(["policy", "news", "faq", "leave-form", "archive"]):
        document = {"title": f"Page {place}", "body": "parental leave" + " and more" * place + " words" * 40}
        connection.call("PUT", f"/{index_name}/_doc/{id}", document, params={"refresh": "true"})
    script = "\n".join(re.findall(r"```sh\n(.*?)```", TUTORIAL.read_text(), re.DOTALL))
    ours = {"http://localhost:9200": cluster_url, "=intranet": f"={index_name}", "8700": str(free_port())}
    script = re.sub("|".join(ours), lambda printed: ours[printed[0]], script)  # At once, as a name may hold 8700.
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-ec", f"trap 'kill %1; wait' EXIT\n{script}"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    starts = (found.start() for found in re.finditer('{"took"', done.stdout))
    replies = [json.JSONDecoder().raw_decode(done.stdout, start)[0] for start in starts]
    firsts = [(reply["hits"]["hits"][0]["_id"], reply["reranker"].get("reason")) for reply in replies]
    assert firsts == [("policy", "mode_shadow"), ("leave-form", None), ("leave-form", None)]
