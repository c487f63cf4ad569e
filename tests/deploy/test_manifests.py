"""The compose file and the Kubernetes manifests, as their own tools read them."""

import json

import kubernetes_validate
import pytest
import yaml
from kubernetes_validate.utils import latest_version

from foldline.settings import Settings
from tests.deploy.support import ROOT, output_of

DRAIN_SECONDS = Settings.model_fields["drain_seconds"].default
REAL_UPSTREAM = "http://127.0.0.1:1/v1"


def services(*arguments):
    command = ["docker-compose", "--env-file", "/dev/null", *arguments, "--format", "json"]
    return json.loads(output_of(*command, FOLDLINE_UPSTREAM=REAL_UPSTREAM))["services"]


def assert_are_settings(names):
    ours = {name.removeprefix("FOLDLINE_").lower() for name in names if "FOLDLINE_" in name}
    assert "upstream" in ours and ours <= set(Settings.model_fields)


def test_compose_publishes_only_on_loopback_and_mounts_files_that_exist():
    everything = services("--profile", "demo", "config")
    assert len(everything) == 7 and "ports" not in everything["redis"]
    for service in everything.values():
        assert service["read_only"]
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        mounted = [v["source"] for v in service.get("volumes", ()) if v["type"] == "bind"]
        assert all((ROOT / path).exists() for path in mounted)
    for name in ("foldline", "demo-foldline"):
        assert_are_settings(everything[name]["environment"])
        assert everything[name]["stop_grace_period"] == "2m10s" and DRAIN_SECONDS < 130


def test_the_demo_starts_the_dashboard_and_never_meets_the_real_upstream():
    assert set(services("config")) == {"foldline", "redis", "prometheus", "grafana"}
    demo = services("config", "demo")
    assert {"prometheus", "grafana"} <= set(demo)
    assert REAL_UPSTREAM not in json.dumps(demo)


@pytest.mark.parametrize("shape", ["sidecar", "shared"])
def test_the_manifests_build_and_fit_the_schemas_of_kubernetes(shape):
    built = output_of("kustomize", "build", f"deploy/kubernetes/{shape}")
    objects = list(yaml.safe_load_all(built))
    for each in objects:
        kubernetes_validate.validate(each, latest_version(), strict=True)

    def all_of(kind):
        return [each for each in objects if each["kind"] == kind]

    [settings], [deployment] = all_of("ConfigMap"), all_of("Deployment")
    template = deployment["spec"]["template"]
    pod = template["spec"]
    [foldline] = pod.get("initContainers", pod["containers"])
    assert foldline.get("restartPolicy") == ("Always" if shape == "sidecar" else None)
    assert foldline["envFrom"] == [{"configMapRef": {"name": settings["metadata"]["name"]}}]
    assert_are_settings([*settings["data"], *(each["name"] for each in foldline.get("env", ()))])
    assert settings["data"]["FOLDLINE_UPSTREAM"] == ""
    assert pod["terminationGracePeriodSeconds"] > DRAIN_SECONDS + 5
    assert pod["enableServiceLinks"] is False
    guarded = [policy["spec"]["podSelector"]["matchLabels"] for policy in all_of("NetworkPolicy")]
    assert template["metadata"]["labels"] in guarded
