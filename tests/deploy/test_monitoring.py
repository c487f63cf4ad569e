"""A real Prometheus scrapes the compose file's demo, and answers the dashboard's queries."""

import json
import math
import re
import runpy
import subprocess
import sys
from contextlib import suppress

import httpx
import pytest
import yaml

from foldline.server.metrics import Metrics
from tests.agent import CLIENT
from tests.deploy.support import ROOT, output_of, running
from tests.process import Served
from tests.redis_server import free_port, require, wait_until

RULES = ROOT / "deploy/prometheus/alerts.yml"
DASHBOARD = ROOT / "deploy/grafana/foldline.json"
DEMO = (sys.executable, "-m", "foldline.demo")
VARIABLES = {"$job": ".+", "$__range": "30m", "$__rate_interval": "5m"}


def answers(url):
    with suppress(httpx.TransportError):
        return CLIENT.get(url).is_success


def queries():
    for panel in json.loads(DASHBOARD.read_text())["panels"]:
        for target in panel.get("targets", ()):
            yield panel["title"], re.sub(r"\$\w+", lambda v: VARIABLES[v[0]], target["expr"])


@pytest.fixture
def ask_prometheus(tmp_path):
    require("prometheus")
    model, web = free_port(), f"127.0.0.1:{free_port()}"

    def ask(query):
        answer = CLIENT.post(f"http://{web}/api/v1/query", data={"query": query}).json()
        assert answer["status"] == "success", (query, answer)
        return [float(series["value"][1]) for series in answer["data"]["result"]]

    with Served(tmp_path, f"http://127.0.0.1:{model}/v1") as proxy:
        job = {"job_name": "demo", "static_configs": [{"targets": [f"127.0.0.1:{proxy.port}"]}]}
        config = {"global": {"scrape_interval": "250ms"}, "scrape_configs": [job]}
        (tmp_path / "prometheus.yml").write_text(json.dumps(config | {"rule_files": [str(RULES)]}))
        with (
            running("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=series",
                    f"--web.listen-address={web}", cwd=tmp_path),
            running(*DEMO, "endpoint", "--port", model),
        ):  # fmt: skip
            wait_until(lambda: answers(f"http://{web}/-/ready"))
            wait_until(lambda: answers(f"http://127.0.0.1:{model}/v1/models"))
            wait_until(lambda: ask("foldline_turns_total"))
            subprocess.run([*DEMO, "traffic", proxy.url, "--pause=0", "--runs=1"], check=True)
            turns = proxy.metric("foldline_turns_total")
            wait_until(lambda: ask("foldline_turns_total") == [turns])
            yield ask


def test_the_demo_s_traffic_fills_every_panel_and_sets_off_no_alert(ask_prometheus):
    moved = {}
    for title, query in queries():
        values = ask_prometheus(query)
        assert values and all(map(math.isfinite, values)), (title, query, values)
        moved[title] = moved.get(title) or any(values)
    assert {title for title in moved if not moved[title]} <= {"Store failures a minute"}
    for event in ("recalls", "recall_misses", "overflows_recovered", "searches_held", "bounded"):
        assert ask_prometheus(f"foldline_{event}_total > 0"), event
    rules = yaml.safe_load(RULES.read_text())["groups"][0]["rules"]
    raised = {rule["alert"] for rule in rules if ask_prometheus(rule["expr"])}
    assert raised <= {"FoldlineSlow", "FoldlineStoreFailing"}  # a busy machine can cause these


def test_the_alerts_pass_their_unit_tests():
    output_of("promtool", "check", "config", "deploy/prometheus/prometheus.yml")
    output_of("promtool", "test", "rules", "deploy/prometheus/alerts_test.yml")
    tested = re.findall(r"alertname: (\w+)", RULES.with_name("alerts_test.yml").read_text())
    assert set(tested) == set(re.findall(r"alert: (\w+)", RULES.read_text()))


def test_the_alerts_and_the_manual_name_the_metrics_that_exist():
    page = Metrics().exposition(store_is_up=True).decode()
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert all(name in page for name in re.findall(r"foldline_\w+", RULES.read_text()))
    assert [name for name in re.findall(r"# TYPE foldline_(\w+)", page) if name not in manual] == []


@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")  # older Grafanas cannot read that
def test_the_dashboard_is_what_grafana_s_sdk_builds():
    render = runpy.run_path(str(DASHBOARD.with_name("dashboard.py")))["render"]
    assert DASHBOARD.read_text() == render(), "run deploy/grafana/dashboard.py"
