"""Repeated filters on the agent's routes."""

from harness import Background, wait_for
from harness.agent import Agent

SPINS = 'printf "$0" > /proc/$$/comm; echo ready; while :; do :; done'


def test_a_repeated_parameter_means_any_of_its_values():
    def threads(query):
        return {line.split(b";")[0] for line in agent.get(f"/snapshot?{query}").splitlines()}

    with (
        Background("sh", "-c", SPINS, "one") as one,
        Background("sh", "-c", SPINS, "two") as two,
        Background("sh", "-c", SPINS, "three") as three,
    ):
        for process in one, two, three:
            process.expect("ready")
        with Agent("-p", one.pid, "-p", two.pid, "-p", three.pid) as agent:
            wait_for(lambda: len(threads("")) == 3, "samples of all three")
            assert threads("comm=one&comm=three") == {b"one", b"three"}
            assert threads(f"pid={one.pid}&pid={two.pid}") == {b"one", b"two"}
            assert agent.ask("/snapshot?format=svg&format=html").status == 400


def test_a_parameter_with_one_value_is_refused_a_different_second():
    with Background("sh", "-c", SPINS, "one") as one, Agent("-p", one.pid) as agent:
        for path, name, first, second in [
            ("/snapshot", "last", "1s", "2s"),
            ("/", "last", "2s", "1s"),
            ("/snapshot", "title", "a", "b"),
            ("/snapshot", "no-inline", "true", "false"),
            ("/debug/pprof/profile", "seconds", "0.1", "0.2"),
        ]:
            answer = agent.ask(f"{path}?{name}={first}&comm=one&{name}={second}")
            complaint = f"{name}: only one can be given, not both '{first}' and '{second}'\n"
            assert (answer.status, answer.body.decode()) == (400, complaint)
            assert agent.ask(f"{path}?{name}={first}&{name}={first}").status == 200
        assert agent.ask("/snapshot?group-by=process&group-by=thread").status == 200
