#!/bin/bash
# What is the E810's own: its package, limits, offloads, resets and iWARP switch.
# devices: irdma-gen2
# needs: CONFIG_EVENT_TRACING CONFIG_VLAN_8021Q CONFIG_DCB
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

function=pci/0000:00:10.0

# refused WORDS PROGRAM...
refused() {
    refute hfi-sim-pair "${@:2}" &>/tmp/output
    grep -qE "$1" /tmp/output || fail "${*:2} said: $(</tmp/output)"
}

# send_segmented ADDRESS: one send of ten datagrams, whose sums node 1 checks.
send_segmented() {
    local frames
    on 1 eval 'udp-segments receive &'
    on 1 await grep -q ':1389 ' /proc/net/udp6
    hfi-sim-ctl barrier
    frames=$(counter tx-lan-unicast)
    on 2 udp-segments send "$1"
    on 2 expect "frames" "$(counter tx-lan-unicast)" -ge $((frames + 10))
    # shellcheck disable=SC2016
    on 1 eval 'wait $!'
}

change_dcb() {
    await counter_reaches tx-writes $(($(counter tx-writes) + 100))
    dcb pfc set dev "$HFI_SIM_NETDEV" prio-pfc 3:on
}

part "the package is loaded"
devlink dev info $function | grep 'fw.app.name ICE OS Default Package' >/dev/null
dmesg >/tmp/log
refute grep -i 'safe mode' /tmp/log

part "limits"
perftest 1 ib_write_lat -s 64 -I 101 -n 100
refused "Unable to create QP" ib_write_lat -s 64 -I 220
refused "Couldn't create SRQ" ibv_srq_pingpong
ibv_devinfo -v | grep 'atomic_cap:.*ATOMIC_NONE' >/dev/null

part "TCP is segmented by the device"
ethtool -k "$HFI_SIM_NETDEV" | grep '^tcp-segmentation-offload: on' >/dev/null
queued=$(<"/sys/class/net/$HFI_SIM_NETDEV/statistics/tx_packets")
trace net:net_dev_start_xmit
copy_by_tcp
on 2 expect_traced "dev=$HFI_SIM_NETDEV .*gso_segs=([2-9]|[1-9][0-9])" -gt 0
on 2 expect "frames" "$(counter tx-lan-unicast)" -gt $((queued + 600))

part "UDP is too, and both over IPv6 on a VLAN"
modprobe 8021q
ip link add link "$HFI_SIM_NETDEV" name vlan5 up type vlan id 5
ip address add "fd05::$HFI_SIM_NODE/64" dev vlan5 nodad
send_segmented 198.19.0.1
send_segmented fd05::1
PEER=fd05::1 copy_by_tcp
expect "bad checksums" "$(nstat -asz | awk '/CsumErrors/ { n += $2 } END { print n }')" -eq 0
hfi-sim-ctl barrier
ip link delete vlan5

part "QPs are suspended and resumed for a change of DCB, under traffic"
on 2 eval 'change_dcb &'
perftest 1 ib_write_bw -D 4
on 2 expect "suspensions" "$(counter async-events)" -gt 0
wait

# reset_by COMMAND...
reset_by() {
    local index
    part "a reset by $*"
    index=$(device_index)
    on 2 "$@" >/dev/null
    on 2 await_new_device "$index"
    eval "$(hfi-sim-up)"
    await ping_peer
    check_bytes -n 2
}
reset_by tee "/sys/bus/pci/devices/${function#pci/}/reset" <<<1
if linux_from 6.13; then
    reset_by ethtool --reset "$HFI_SIM_NETDEV" irq dma filter offload
fi

part "iWARP is refused, and RoCE comes back"
if is_node 2; then
    set_protocol() {
        devlink dev param set $function name "enable_$1" value "$2" cmode runtime
    }
    set_protocol roce false
    set_protocol iwarp true
    expect "not-modelled" "$(counter not-modelled)" -eq 1
    expect "RDMA devices" "$(rdma dev show | wc -l)" -eq 0
    set_protocol iwarp false
    set_protocol roce true
    eval "$(hfi-sim-up)"
fi
check_bytes -n 2
