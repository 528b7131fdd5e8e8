"""The examples of docs/serving.md, in order, with free ports in place of the usual ones."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack

from tests.serving.running import ROOT, Server


def test_examples_run(tmp_path):
    shutil.copytree(ROOT / "examples" / "digits", tmp_path / "examples" / "digits")
    page = (ROOT / "docs" / "serving.md").read_text().replace("\\\n", " ")
    environment = os.environ | {"PYTHON": sys.executable, "no_proxy": "*"}
    printed, server = [], None
    with ExitStack() as running:
        for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
            if language == "text":
                (tmp_path / text.split()[1]).write_text(text)
            if language == "json":
                assert json.loads(printed[-1]) == json.loads(text)
            for line in text.splitlines() if language == "sh" else ():
                if line.startswith("csm serve "):
                    running.close()
                    flags = shlex.split(line.replace("--rest_api_port=8501", ""))[2:]
                    server = running.enter_context(Server(*flags, folder=tmp_path))
                    continue
                line = line.replace("localhost:8501", f"127.0.0.1:{server.port}")
                command = ["bash", "-o", "pipefail", "-c", re.sub("^python", '"$PYTHON"', line)]
                printed.append(subprocess.check_output(command, cwd=tmp_path, env=environment))
    assert sum(b'{"predictions":[{"digit":' in text for text in printed) == 3
