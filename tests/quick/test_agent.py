"""The launcher's end of the agent's port, against a guest that says anything."""

import asyncio

import pytest

from hfisim import UsageError
from hfisim.cluster.agent import MOST_TEXT, Agent, Invocation
from hfisim.cluster.changes import Changes
from hfisim.verdict.kernel_log import ProtocolError


class Port:
    def __init__(self):
        self.lines = []

    def is_closing(self):
        return False

    def write(self, line):
        self.lines.append(line)


@pytest.fixture
def port():
    return Port()


@pytest.fixture
def agent(port):
    return Agent(port, Changes())


def start(agent):
    printed = []
    return agent.start(Invocation(["cat"]), lambda *each: printed.append(each)), printed


def test_output_and_status(agent):
    command, printed = start(agent)
    for line in (rb"stdout 1 a\nb\\n", b"stderr 1 \0", b"exit 1 7", b"stdout 1 late"):
        assert agent.receive(line + b"\n") is None
    assert printed == [("stdout", b"a\nb\\n"), ("stderr", b"\0")]
    assert command.status == 7


@pytest.mark.parametrize(
    "line", [b"exit 1 256", b"exit 1 -1", b"exit 1 ", b"stdout 2 x", b"exit", b"A 1 x"]
)
def test_what_no_agent_sends(agent, line):
    command, _ = start(agent)
    with pytest.raises(ProtocolError):
        agent.receive(line + b"\n")
    assert command.status is None


@pytest.mark.parametrize("words", [[], ["a\0b"], ["x" * MOST_TEXT]])
def test_command_that_cannot_be_sent_whole(agent, port, words):
    with pytest.raises(UsageError):
        agent.start(Invocation(words), print)
    assert not port.lines


def test_input_waits_until_it_is_taken(agent, port):
    async def feed():
        command, _ = start(agent)
        writing = asyncio.create_task(agent.write(command, bytes(3 * MOST_TEXT)))
        counts = []
        for answer in (b"taken 1 \n", b"closed 1 \n"):
            for _ in range(10):
                await asyncio.sleep(0)
            counts.append(sum(line.startswith(b"input") for line in port.lines))
            agent.receive(answer)
        return counts, await writing

    assert asyncio.run(feed()) == ([1, 2], False)
