import shlex
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
HOSTS = Path(__file__).with_name("hosts")


def run(*command, **options):
    """What the command prints. It must succeed."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@cache
def config(*options):
    return run(sys.executable, "-m", "csm", "config", *options, cwd=ROOT).strip()


def compile_c(source, target, *flags):
    run("cc", "-std=c99", "-g", "-Wall", "-Wextra", "-Werror", source, *flags, "-lm", "-o", target)
    return target


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    """`host("process")` builds that program of hosts/, once."""
    folder, flags = tmp_path_factory.mktemp("hosts"), shlex.split(config("--cflags", "--libs"))
    return cache(
        lambda name: compile_c(HOSTS / f"{name}.c", folder / name, *flags, "-pthread", "-ldl")
    )
