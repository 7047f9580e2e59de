"""The manifests and the Containerfile, as far as they can be judged with no a cluster."""

import re

import pytest

from harness import backdraft, require, scratch_dir
from harness.shipping import CAPABILITIES, PACKAGING, daemon_set, run

yaml = pytest.importorskip("yaml")
pytestmark = pytest.mark.unsanitized
# Kubernetes 1.30 added it, after the client that Debian 12 has.
NEWER_FIELDS = {"appArmorProfile"}
SCALARS = {"str": str, "int": int, "bool": bool, "object": object}


def check_against_model(value, kind, models):
    """Refuses unknown fields and wrong types, by the API's own description of itself."""
    if kind in SCALARS:
        assert isinstance(value, SCALARS[kind]), (value, kind)
    elif inner := re.fullmatch(r"(?:list\[|dict[(\[]str, )(.*)[)\]]", kind):
        for item in value.values() if kind.startswith("dict") else value:
            check_against_model(item, inner[1], models)
    else:
        model = getattr(models, kind)
        kinds = {field: model.openapi_types[name] for name, field in model.attribute_map.items()}
        for field in value.keys() - NEWER_FIELDS:
            assert field in kinds, f"{kind} has no field {field}"
            check_against_model(value[field], kinds[field], models)


def agent_container():
    (container,) = daemon_set()["spec"]["template"]["spec"]["containers"]
    return container


def test_every_field_is_one_of_the_api():
    models = pytest.importorskip("kubernetes.client.models")
    for document in yaml.safe_load_all((PACKAGING / "kubernetes/daemonset.yaml").read_text()):
        check_against_model(document, f"V1{document['kind']}", models)


def test_the_daemon_set_has_the_documented_capabilities_and_no_more():
    context = agent_container()["securityContext"]
    assert context["capabilities"] == {"drop": ["ALL"], "add": CAPABILITIES}
    assert len(CAPABILITIES) == 8 and "privileged" not in context


def test_the_daemon_set_pushes_the_nodes_name_and_can_open_events_under_cri_o():
    container = agent_container()
    (variable,) = container["env"]
    assert variable["valueFrom"] == {"fieldRef": {"fieldPath": "spec.nodeName"}}
    assert f"--push-label=host.name=$({variable['name']})" in container["args"]
    context = container["securityContext"]
    has_admin = "SYS_ADMIN" in context["capabilities"]["add"]
    assert has_admin or context["seccompProfile"]["type"] == "Unconfined"


def test_the_unit_and_the_daemon_set_keep_the_history_across_restarts():
    (mount,) = (it for it in agent_container()["volumeMounts"] if not it.get("readOnly"))
    volumes = {it["name"]: it for it in daemon_set()["spec"]["template"]["spec"]["volumes"]}
    assert mount["mountPath"] in backdraft("agent", "--help").stdout
    assert volumes[mount["name"]]["hostPath"]["type"] == "DirectoryOrCreate"
    unit = (PACKAGING / "systemd/backdraft.service.in").read_text()
    assert f"\nStateDirectory={mount['mountPath'].removeprefix('/var/lib/')}\n" in unit


def test_the_unit_lets_the_agent_ask_who_its_clients_are():
    unit = (PACKAGING / "systemd/backdraft.service.in").read_text()
    assert "AF_NETLINK" in re.search("^RestrictAddressFamilies=.*", unit, re.M)[0].split()


def test_the_agent_takes_the_arguments_of_the_image_and_the_daemon_set():
    directory = scratch_dir()
    (directory / "host").mkdir()
    (directory / "etc/backdraft-token").mkdir(parents=True)
    (directory / "etc/backdraft-token/token").write_text("0123456789abcdef")
    default = re.search(r"^CMD (.*)", (PACKAGING / "Containerfile").read_text(), re.M)[1]
    for args in yaml.safe_load(default), agent_container()["args"]:
        result = backdraft(*(arg.replace("=/", f"={directory}/") for arg in args), "--check")
        assert result.returncode == 0, result.stderr


def test_parcas_job_is_valid_and_selects_the_agents():
    """Parca takes all but profiling_config from Prometheus, whose checker is at hand."""
    require("promtool")
    (job,) = yaml.safe_load((PACKAGING / "kubernetes/parca.yaml").read_text())["scrape_configs"]
    wanted = job.pop("profiling_config")["pprof_config"]
    assert [kind["path"] for kind in wanted.values() if kind["enabled"]] == ["/debug/pprof/profile"]
    # The two have opposite rules for it.
    assert int(job.pop("scrape_timeout")[:-1]) > int(job["scrape_interval"][:-1])
    # Debian builds promtool without it.
    (discovery,) = job.pop("kubernetes_sd_configs")
    config = scratch_dir() / "prometheus.yaml"
    config.write_text(yaml.safe_dump({"scrape_configs": [job]}))
    run("promtool", "check", "config", "--syntax-only", config)

    agents = daemon_set()
    assert discovery["namespaces"]["names"] == [agents["metadata"]["namespace"]]
    labels = agents["spec"]["template"]["metadata"]["labels"].items()
    found = {"__meta_kubernetes_pod_label_" + re.sub(r"\W", "_", k): v for k, v in labels}
    keep = job["relabel_configs"][0]
    assert found[keep["source_labels"][0]] == keep["regex"]


def relabel(labels, rules):
    """The actions `replace` and `keep`, as Prometheus documents them. None if it is dropped."""
    for rule in rules:
        values = (labels.get(name, "") for name in rule.get("source_labels", ()))
        found = re.fullmatch(rule.get("regex", "(.*)"), rule.get("separator", ";").join(values))
        if rule.get("action") == "keep" and not found:
            return None
        if found and "target_label" in rule:
            value = found.expand(rule.get("replacement", "$1").replace("$1", r"\g<1>"))
            labels = {**labels, rule["target_label"]: value}
    return {name: value for name, value in labels.items() if not name.startswith("__meta_")}


@pytest.mark.parametrize("ip, address", [("10.0.0.7", "10.0.0.7:7071"), ("fd::7", "[fd::7]:7071")])
def test_parca_can_scrape_each_container_from_its_nodes_agent(ip, address):
    require("promtool")
    text = (PACKAGING / "kubernetes/parca-containers.yaml").read_text()
    containers, host = jobs = yaml.safe_load(text)["scrape_configs"]
    for job in jobs:
        del job["profiling_config"], job["scrape_timeout"], job["kubernetes_sd_configs"]
    config = scratch_dir() / "prometheus.yaml"
    config.write_text(yaml.safe_dump({"scrape_configs": jobs}))
    run("promtool", "check", "config", "--syntax-only", config)

    pod = {"phase": "Running", "host_ip": ip, "name": "cart", "container_name": "app"}
    pod |= {"node_name": "n7", "label_app_kubernetes_io_name": "backdraft"}
    found = {f"__meta_kubernetes_pod_{name}": value for name, value in pod.items()}
    found["__meta_kubernetes_namespace"] = "shop"
    assert relabel(found, containers["relabel_configs"]) == {
        **{"__address__": address, "__param_pod": "shop/cart", "__param_container": "app"},
        **{"container": "app", "pod": "cart", "namespace": "shop", "node": "n7"},
    }
    assert relabel(found, host["relabel_configs"]) == {"node": "n7", "__param_container": "[host]"}
