"""The launcher's end of QEMU's monitor."""

import asyncio
import io

import pytest

from hfisim.cluster.qmp import Qmp, QmpError


@pytest.mark.parametrize("turns_before_the_exit", [0, 1])
def test_question_to_a_qemu_that_exits(turns_before_the_exit):
    """One that stayed open would make the node's next QEMU look hung."""

    async def ask():
        monitor, reader = Qmp(io.BytesIO()), asyncio.StreamReader()
        answer = asyncio.create_task(monitor.wait_for("query-status"))
        for _ in range(turns_before_the_exit):
            await asyncio.sleep(0)
        reader.feed_eof()
        await monitor.listen(reader, print)
        await asyncio.wait_for(answer, 5)

    with pytest.raises(QmpError, match="QEMU has exited"):
        asyncio.run(ask())
