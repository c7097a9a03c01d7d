#!/bin/bash
# Debian's fabric manager, in place of ours, brings a pair to Active.
# devices: hfi1
# options: --package opa-fm --package libpsm2-2 --package libfabric-bin
# options: --property topology=direct --property sm=off
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

part "control: with no manager, the ports stay in Init"
await port_is INIT
sleep 1
port_is INIT

part "opa-fm"
if is_node 1; then
    # An emulated guest answers more slowly than the defaults allow.
    sed -E -i 's|<RespTimeout>[0-9]+<|<RespTimeout>2000<|; s|<MinRespTimeout>[0-9]+<|<MinRespTimeout>1000<|' \
        /etc/opa-fm/opafm.xml
    mkdir -p /var/usr/lib/opa-fm
    /usr/lib/opa-fm/runtime/sm -e sm_0 &>/tmp/sm.log &
fi
await port_is ACTIVE
perftest 1 ib_write_bw -n 200
perftest 1 ib_send_lat -n 100
check_bytes -n 10

part "its subnet administrator serves IPoIB"
await ping -q -c 1 -W 1 "node$((3 - HFI_SIM_NODE))-rdma" >/dev/null
hfi-sim-ctl barrier
