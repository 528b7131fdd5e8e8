"""Call each op in a fresh process, and print what it imports while `fork` would not wait."""

import os
import sys
from contextlib import suppress
from types import SimpleNamespace

import csm
from csm.process import forking
from tests.fuzz.graphs import seeds

running = None


def watch(name, *_):
    if running:
        locks = [lock for link in forking._LOCKS.copy() if (lock := link())]
        if not any(lock._is_owned() for lock in locks):
            print(running, "imports", name)


os.environ["CSM_OPTIMIZE"] = "0"  # or the calls would be folded, under the model's lock
sys.meta_path.insert(0, SimpleNamespace(find_spec=watch))
for op, graph in {graph.node[-1].op: graph for graph in seeds()}.items():
    model = csm.load_graph(graph)
    running = op
    with suppress(csm.Error):  # some of the calls are wrong on purpose
        model.run(targets=[graph.node[-1].name])
    running = None
