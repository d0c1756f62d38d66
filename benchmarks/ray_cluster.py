"""A real Ray cluster of several nodes that stays on 127.0.0.1, for tests and benchmarks.

    with loopback_cluster() as cluster:
        import ray  # only now, as it reads its settings when it is imported

        ray.init(address=cluster.address)
        ...
        ray.shutdown()

A keeper process owns the nodes, as Ray changes the process group and the signal handlers of whoever starts
them. The keeper clears up when its input ends, and so also after a program that was killed.
"""

import contextlib
import ctypes
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).resolve().parent.parent

SETTINGS = {
    # Or Ray finds the machine's outward address, and listens there. Despite its name, it works on Linux.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # With reports off, a cluster that ray.init() has not started still posts one to say so.
    "RAY_USAGE_STATS_REPORT_URL": "",
    # Or most calls start a cluster when none is joined.
    "RAY_ENABLE_AUTO_CONNECT": "0",
    # Other users of the machine can reach loopback. One token for all clusters, as Ray reads it only once.
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}

# A node that refuses connections is dead within a second. One that is only slow has Ray's usual patience.
_QUICK_DEATHS = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 200}
_SET_CHILD_SUBREAPER = 36


class LoopbackCluster:
    def __init__(self, keeper):
        self._keeper = keeper
        self.pid = keeper.pid  # all of the cluster's processes descend from it
        self.nodes = []  # Ray's ids of those that live. The first is the head, which programs join.
        self.add_node()
        self.address = self._ask("address")

    def add_node(self):
        """Gives its id."""
        self.nodes.append(self._ask("add"))
        return self.nodes[-1]

    def remove_node(self, node=None):
        """Kill that node, or else the newest, with its actors and without warning."""
        node = node or self.nodes[-1]
        if node not in self.nodes[1:]:
            raise ValueError(f"only the nodes after the head can be removed: {self.nodes[1:]}")
        self._ask(f"remove {node}")
        self.nodes.remove(node)

    def _ask(self, command):
        print(command, file=self._keeper.stdin, flush=True)
        if not (answer := self._keeper.stdout.readline().strip()):
            raise RuntimeError(f"the cluster has failed at {command!r}; see the standard error")
        return answer


@contextlib.contextmanager
def loopback_cluster(nodes=2, cpus_per_node=1):
    """Sets the environment for the block, so that programs started in it can join too. It joins nothing."""
    constants = sys.modules.get("ray._private.ray_constants")
    if constants is not None and constants.ENABLE_RAY_CLUSTER:
        raise RuntimeError("Ray would listen on the outward address: import it inside loopback_cluster()")
    # Ray's sockets are deep in this folder, and their paths may have about 100 characters.
    folder = tempfile.mkdtemp(prefix="ray", dir="/tmp")
    paths = [str(ROOT / "src"), str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]
    places = {"HOME": folder, "RAY_TMPDIR": folder, "PYTHONPATH": os.pathsep.join(paths)}
    command = [sys.executable, "-m", "benchmarks.ray_cluster", folder, str(cpus_per_node)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    try:
        # Without this file in HOME, Ray asks the cloud metadata addresses who hosts it.
        Path(folder, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        with (
            mock.patch.dict(os.environ, SETTINGS | places),
            subprocess.Popen(command, start_new_session=True, **pipes) as keeper,
        ):
            try:
                cluster = LoopbackCluster(keeper)
                for _ in range(nodes - 1):
                    cluster.add_node()
                yield cluster
            finally:
                keeper.stdin.close()
                keeper.wait()  # which Popen does not after Ctrl-C
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _keep(folder, cpus):
    """Answers each command with a line."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what Ray prints is no answer
    if sys.platform == "linux":  # orphans become children of this process, where they can be found
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    from ray.cluster_utils import Cluster  # noqa: I001
    import psutil  # comes with Ray, and can be imported only after it

    def kill(processes):
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()

    options = {
        "node_ip_address": "127.0.0.1",
        "include_dashboard": False,
        "no_monitor": True,
        "num_cpus": cpus,
        "resources": {"TPU": 0},  # Ray would ask the metadata address about any that it found
        "object_store_memory": 80 * 2**20,
    }
    cluster, nodes = Cluster(shutdown_at_exit=False), {}
    try:
        for line in sys.stdin:
            match line.split():
                case ["add"]:
                    node = cluster.add_node(**options, **({} if nodes else {"_system_config": _QUICK_DEATHS}))
                    nodes[answer := node.node_id] = node
                case ["remove", answer]:
                    raylet = psutil.Process(nodes[answer].all_processes["raylet"][0].process.pid)
                    raylet.suspend()  # or it would report the deaths, and start other workers
                    kill([*raylet.children(recursive=True), raylet])
                    cluster.remove_node(nodes.pop(answer), allow_graceful=False)
                case ["address"]:
                    answer = cluster.address
            print(answer, file=answers, flush=True)
    finally:
        while processes := psutil.Process().children(recursive=True):
            kill(processes)
            psutil.wait_procs(processes, timeout=1)
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    if "RAY_USAGE_STATS_REPORT_URL" not in os.environ or sys.argv[1:2] != [os.environ.get("HOME")]:
        sys.exit("This is no command: use loopback_cluster(), which makes the settings.")
    _keep(sys.argv[1], int(sys.argv[2]))
