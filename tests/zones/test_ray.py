"""What only a cluster has. The other files run on Ray too, through the fixtures."""

import importlib
import ipaddress
import os
import sys
from pathlib import Path

import pytest

from sapwood.zones import Zones

from ..test_docs import BLOCK, ROOT
from .processes import is_gone, running
from .test_history import Saboteur, begin, play, unbroken
from .test_program import nothing

ON_RAY = {"workers": 2, "engine": "ray"}

pytestmark = pytest.mark.usefixtures("cluster")


def node_of(zone):
    import ray

    return ray.get_runtime_context().get_node_id()


def run(folder, *arguments, **environment):
    with running(folder, *arguments, **environment) as program:
        return program.communicate()


@pytest.mark.skipif(sys.platform != "linux", reason="reads the sockets of other processes")
def test_two_workers_are_on_two_nodes_keep_to_loopback_and_end_with_the_block(cluster):
    import psutil  # comes with Ray

    with begin(**ON_RAY) as zones:
        assert set(zones.map(node_of).values()) == set(cluster.nodes)
        workers = {each.pid for each in zones.statistics().values()}
        ours = {os.getpid(), *(each.pid for each in psutil.Process(cluster.pid).children(recursive=True))}
        sockets = [each for each in psutil.net_connections() if each.pid in ours]
    assert {each.pid for each in sockets if each.status == "LISTEN"} > {os.getpid(), *workers}
    hosts = {end.ip.removeprefix("::ffff:") for each in sockets for end in (each.laddr, each.raddr) if end}
    assert [host for host in hosts if not ipaddress.ip_address(host).is_loopback] == []
    assert all(map(is_gone, workers))


def test_the_settings_keep_ray_from_calling_out(monkeypatch):
    """Ray's own code for both calls, with nothing beneath it that could send."""
    import requests
    from ray._common.usage import usage_lib

    sent = []
    monkeypatch.setattr(requests.Session, "send", lambda _, request, **options: sent.append(request.url))
    usage_lib.get_cluster_config_to_report(Path.home() / "ray_bootstrap_config.yaml")
    with pytest.raises(requests.exceptions.MissingSchema):
        report = usage_lib.generate_disabled_report_data()
        usage_lib.UsageReportClient().report_usage_data(usage_lib._usage_stats_report_url(), report)
    assert sent == [] and not usage_lib.usage_stats_enabled()


@pytest.mark.parametrize(("seed", "verb"), [(1, "advance"), (2, "save")])
def test_a_node_is_lost_in_the_middle_of_an_exchange_or_a_checkpoint(
    cluster, monkeypatch, caplog, seed, verb
):
    def remove_node(_):
        cluster.remove_node()

    try:
        with begin(checkpoint=0.3, **ON_RAY) as zones:
            nodes, statistics = zones.map(node_of), zones.statistics()
            (doomed,) = {statistics[name].pid for name in nodes if nodes[name] == cluster.nodes[1]}
            saboteur = Saboteur(monkeypatch, remove_node, seed, [verb], 1, hold=doomed)
            assert play(zones) == unbroken()
            assert set(zones.map(node_of).values()) == {cluster.nodes[0]}  # which had no CPU to spare
    finally:
        if len(cluster.nodes) < 2:
            cluster.add_node()
    assert saboteur.done == saboteur.lost == [verb]
    assert caplog.text.count("go back to the checkpoint") == 1


NOT_JOINED = """\
import sys, ray
from sapwood.zones import Zones
from tests.zones import trade

def begin():
    return Zones(trade.TOWNS, trade.populate, trade.catalog, workers=1, engine="ray")

join, ray.init = ray.init, lambda: sys.exit("Ray would have started a cluster")
if sys.argv[1:]:
    join(address=sys.argv[1])
    zones = begin()
    ray.shutdown()
    zones.step(1)
begin()
"""


@pytest.mark.parametrize("has_left", [False, True])
def test_without_a_cluster_none_is_started(cluster, tmp_path, has_left):
    """Ray is as eager as by default, but finds a stand-in for the function that starts one."""
    _, err = run(tmp_path, "-c", NOT_JOINED, *[cluster.address] * has_left, RAY_ENABLE_AUTO_CONNECT="1")
    assert err.splitlines()[-1].startswith('RuntimeError: engine="ray" needs a cluster: join one first')


def test_a_module_that_the_nodes_lack(tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text(
        "from sapwood.saves import Catalog\ndef make(): return Catalog({})"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ModuleNotFoundError, match=r"(?s)only_here.*working_dir"):
        Zones(["west"], nothing, importlib.import_module("only_here").make, workers=1, engine="ray")


LATE_SCRIPT = """\
import os, sys, ray
from sapwood.zones import Zones
from tests.zones import trade
from .words import WORD

class Greeting(str):
    pass

def greet(zone):
    return Greeting(f"{WORD} {zone.name}")

if __name__ == "__main__":
    ray.init(address=sys.argv[1])
    with Zones(["west"], trade.populate, trade.catalog, workers=1, engine="ray") as zones:
        os.remove(__file__)  # as on another machine
        print(greeting := zones.call("west", greet), type(greeting) is Greeting)
"""


def test_a_main_module_that_only_a_call_needs_and_the_nodes_lack(cluster, tmp_path):
    (tmp_path / "game").mkdir()
    (tmp_path / "game" / "words.py").write_text("WORD = 'hello'")
    (tmp_path / "game" / "play.py").write_text(LATE_SCRIPT)
    out, err = run(tmp_path, "-m", "game.play", cluster.address)
    assert "hello west True" in out.splitlines(), err


def test_the_program_in_the_docs(cluster, tmp_path):
    blocks = BLOCK.findall((ROOT / "docs" / "zones.md").read_text("utf-8"))
    for _, title, body in blocks:
        if title:
            (tmp_path / title).write_text(body, "utf-8")
    out, err = run(tmp_path, "cluster.py", cluster.address)
    shown = blocks[[title for _, title, _ in blocks].index("cluster.py") + 1][2]
    assert shown.strip() in out.splitlines(), err
