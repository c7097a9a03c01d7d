#!/bin/bash
# Two programs that join and leave one multicast group corrupt irdma's list.
# devices: irdma-*
# options: --nodes 1 --cpus 2
# known-fault linux>=6.12: irdma_attach_mcast() and irdma_detach_mcast() drop their lock too soon
# says: has the address of another|irdma_(at|de)tach_mcast
# shellcheck source=tests/guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

join_and_leave() {
    python3 - <<'END'
import os
from pyverbs.addr import GID
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.enums import IBV_QPT_UD
from pyverbs.pd import PD
from pyverbs.qp import QP, QPInitAttr

context = Context(name=os.environ["HFI_SIM_IBDEV"])
cq = CQ(context, 1)
qp = QP(PD(context), QPInitAttr(qp_type=IBV_QPT_UD, scq=cq, rcq=cq))
group = GID("0000:0000:0000:0000:0000:ffff:e601:0101")
for _ in range(5000):
    qp.attach_mcast(group, 0)
    qp.detach_mcast(group, 0)
END
}

join_and_leave &
join_and_leave
wait $!
