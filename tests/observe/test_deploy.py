"""Holds the files in deploy/ and the compose file against the product that they run."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlparse

import pytest
import yaml

from stream_app.cli.main import COMMANDS
from stream_app.settings import Settings
from stream_app.telemetry.monitor import HARMLESS, Monitor
from stream_app.web import routes
from tests.support.monitoring import DEPLOY, ROOT, program
from tests.support.needs import missing
from tools.generate import files

RULES = DEPLOY / "prometheus/rules.yml"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
PATHS = {route.path for route in routes(Monitor(Settings()))}


def load(name):
    return yaml.safe_load((DEPLOY / name).read_text())


def settings_of(environment):
    """What a container of the image runs with. An unknown name or a bad value raises."""
    given = dict(re.findall(r"(PFSE_\w+)=(\S+)", DOCKERFILE)) | environment
    return Settings(**{name.removeprefix("PFSE_").lower(): value for name, value in given.items()})


@pytest.fixture(scope="module")
def services():
    """The services as Compose itself reads them."""
    for command in (["docker", "compose"], ["docker-compose"]):
        if (
            shutil.which(command[0])
            and not subprocess.run([*command, "version"], capture_output=True).returncode
        ):
            text = subprocess.check_output([*command, "config", "--format", "json"], cwd=ROOT)
            return json.loads(text)["services"]
    return missing("neither docker compose nor docker-compose is on PATH")


def mounted(service, path):
    """Where a path in the service's container is in the project."""
    (mount,) = [
        m for m in service["volumes"] if m["type"] == "bind" and Path(path).is_relative_to(m["target"])
    ]
    return Path(mount["source"], Path(path).relative_to(mount["target"]))


def address(name, service):
    return f"{name}:{service['ports'][0]['target']}"


@pytest.mark.parametrize(
    "command",
    [
        "promtool check config prometheus/prometheus.yml",
        "promtool check rules prometheus/rules.yml",
        "promtool test rules prometheus/rules.test.yml",
        "amtool check-config alertmanager/alertmanager.yml",
    ],
)
def test_prometheus_tools_pass(command):
    name, *arguments = command.split()
    subprocess.run([program(name), *arguments], cwd=DEPLOY, check=True)


def test_each_rule_has_a_test_that_fires_it_and_a_runbook_entry():
    rules = [rule for group in load(RULES)["groups"] for rule in group["rules"]]
    cases = [case for test in load("prometheus/rules.test.yml")["tests"] for case in test["alert_rule_test"]]
    entries = re.findall(r"^### (\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    assert [rule["alert"] for rule in rules] == entries
    assert {case["alertname"] for case in cases if "exp_alerts" in case} == set(entries)
    assert all(r["annotations"]["runbook"] == f"docs/runbook.md#{r['alert'].lower()}" for r in rules)


def test_rules_use_the_real_metrics_and_reasons():
    exported = re.findall(r"# TYPE (\w+)", Monitor(Settings()).exposition().decode())
    assert set(re.findall(r"pfse_\w+", RULES.read_text())) <= {*exported, "pfse_process_start_time_seconds"}
    assert set(re.findall(r'reason!~"(.*?)"', RULES.read_text())) == {"|".join(HARMLESS)}


def test_compose_is_pinned_checked_and_private(services):
    for name, service in services.items():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"])
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        assert "healthcheck" in service or name == "feeder"
        for mount in service.get("volumes", []):
            assert mount["type"] == "volume" or (mount["read_only"] and Path(mount["source"]).exists())
    grafana = services["grafana"]["environment"]
    assert grafana["GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION"] == "true"
    assert grafana["GF_AUTH_ANONYMOUS_ORG_ROLE"] == "Viewer"


def test_compose_workers_reach_kafka_and_can_be_scaled(services):
    kafka, worker, feeder = services["kafka"], services["worker"], services["feeder"]
    settings = settings_of(worker["environment"])
    assert f"INTERNAL://{settings.broker}" in kafka["environment"]["KAFKA_ADVERTISED_LISTENERS"].split(",")
    assert f"HOST://{Settings().broker}" in kafka["environment"]["KAFKA_ADVERTISED_LISTENERS"].split(",")
    assert kafka["environment"]["KAFKA_LOG_DIRS"] == kafka["volumes"][0]["target"]
    assert worker["command"][0] in COMMANDS
    assert Path(worker["build"]["context"], worker["build"]["dockerfile"]) == DEPLOY / "Dockerfile"
    assert (settings.web_host, settings.web_port) == ("0.0.0.0", worker["ports"][0]["target"])
    assert "-" in worker["ports"][0]["published"]
    assert f":{settings.web_port}/" in worker["healthcheck"]["test"][-1]
    assert settings_of(feeder["environment"]) == settings
    assert mounted(feeder, feeder["entrypoint"][1]).is_file()


def test_compose_monitoring_is_wired_up(services):
    prometheus, alertmanager, grafana = (services[name] for name in ("prometheus", "alertmanager", "grafana"))
    config = load(mounted(prometheus, "/etc/prometheus/prometheus.yml"))
    (found,) = config["scrape_configs"][0]["dns_sd_configs"]
    assert f"{found['names'][0]}:{found['port']}" == address("worker", services["worker"])
    (targets,) = config["alerting"]["alertmanagers"][0]["static_configs"]
    assert targets["targets"] == [address("alertmanager", alertmanager)]
    assert mounted(alertmanager, alertmanager["command"][0].removeprefix("--config.file=")).is_file()
    provisioning = mounted(grafana, "/etc/grafana/provisioning")
    (source,) = load(provisioning / "datasources/prometheus.yml")["datasources"]
    assert urlparse(source["url"]).netloc == address("prometheus", prometheus)
    (provider,) = load(provisioning / "dashboards/pfse.yml")["providers"]
    home = mounted(grafana, grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert home in files()
    assert grafana["environment"]["GF_PLUGINS_PREINSTALL_AUTO_UPDATE"] == "false"
    assert home.parent == mounted(grafana, provider["options"]["path"])


def test_the_image_is_given_its_files_and_does_not_run_as_root():
    allowed = re.findall(r"^!(.*)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    assert [name for name in allowed if not (ROOT / name).exists()] == []
    assert {*re.findall(r"COPY (deploy/\S+)", DOCKERFILE), *re.findall(r"/src/(\S+)", DOCKERFILE)} < {
        *allowed
    }
    assert int(re.findall(r"^USER (\d+)", DOCKERFILE, re.MULTILINE)[-1]) > 0


def test_the_kubernetes_example_probes_the_real_routes():
    deployment, service = yaml.safe_load_all((DEPLOY / "kubernetes/pfse.yml").read_text())
    pod = deployment["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    settings = settings_of({variable["name"]: variable["value"] for variable in container["env"]})
    assert container["args"][0] in COMMANDS
    assert container["ports"] == [{"name": "web", "containerPort": settings.web_port}]
    assert {
        container[f"{kind}Probe"]["httpGet"]["path"] for kind in ("startup", "liveness", "readiness")
    } < PATHS
    assert service["spec"]["selector"] == pod["metadata"]["labels"]
