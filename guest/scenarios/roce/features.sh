#!/bin/bash
# IPv6, VLANs, timestamps, windows, resizing, statistics and deferred commands.
# devices: irdma-* hns
# options irdma-gen3: --property node2:deferred-cqp=on
# needs: CONFIG_VLAN_8021Q
# needs irdma-gen3: CONFIG_KPROBE_EVENTS
# shellcheck source=guest/lib/scenario.sh
source /run/hfi-sim/lib/scenario.sh

# gid_of PATTERN NETDEV
gid_of() {
    local port=/sys/class/infiniband/$HFI_SIM_IBDEV/ports/1 index
    for index in {0..15}; do
        # shellcheck disable=SC2053
        if [[ $(<"$port/gids/$index") == $1 && $(<"$port/gid_attrs/types/$index") == *v2 &&
            $(<"$port/gid_attrs/ndevs/$index") == "$2" ]]; then
            echo "$index"
            return
        fi
    done
    return 1
}

# over PATTERN NETDEV COUNTER
over() {
    local before index
    await gid_of "$1" "$2" >/dev/null
    index=$(gid_of "$1" "$2")
    before=$(counter "$3")
    check_bytes -n 5 -g "$index"
    pair ibv_ud_pingpong -c -n 20 -g "$index"
    refute grep 'invalid data' /tmp/output
    expect "$3" "$(counter "$3")" -gt $((before + 100))
}

if is_device irdma-gen3; then
    part "deferred commands, on node 2 alone"
    probe irdma_sc_cqp_def_cmpl_ae_handler
    trace kprobes:irdma_sc_cqp_def_cmpl_ae_handler
    check_bytes -n 5
    on 1 expect_traced def_cmpl -eq 0
    on 2 expect_traced def_cmpl -gt 0
    on 2 expect "cqp-deferred" "$(counter cqp-deferred)" -gt 5
fi

part "statistics"
packets=(ip4{In,Out}Pkts) messages=({In,Out}Rdma{Writes,Reads})
if is_device hns; then
    packets=({rx,tx}_pkt) messages=()
fi
declare -A before
for name in "${packets[@]}" "${messages[@]}"; do
    before[$name]=$(port_counter "$name")
done
sent=$(counter tx-ipv4-packets)
perftest 1 ib_write_bw -s 8192 -n 70
perftest 1 ib_read_bw -s 64 -n 30
hfi-sim-ctl barrier
grew() {
    expect "$1" $(($(port_counter "$1") - before[$1])) "${@:2}"
}
on 1 grew "${packets[0]}" -eq 170
grew "${packets[1]}" -eq $(($(counter tx-ipv4-packets) - sent))
if ((${#messages[@]})); then
    on 1 grew InRdmaWrites -eq 70
    on 1 grew InRdmaReads -eq 30
    on 2 grew OutRdmaWrites -eq 70
    on 2 grew OutRdmaReads -eq 30
fi

case $HFI_SIM_DEVICE in
irdma-gen3) cases=(cq-resize timestamps window-type-{1,2}) ;;
irdma-gen2) cases=(cq-resize) ;;
hns) cases=() ;;
esac
if gen2_has_windows; then
    cases+=(window-type-1)
fi
for name in "${cases[@]}"; do
    case_with_control "$name"
done

part "IPv6"
expect "IPv6 and VLAN packets so far" \
    $(($(counter rx-ipv6-packets) + $(counter rx-vlan-packets))) -eq 0
ip address add "fd00::$HFI_SIM_NODE/64" dev "$HFI_SIM_NETDEV" nodad
over 'fd00:*' "$HFI_SIM_NETDEV" rx-ipv6-packets

part "a VLAN"
modprobe 8021q
ip link add link "$HFI_SIM_NETDEV" name vlan5 up type vlan id 5
ip address add "198.19.5.$HFI_SIM_NODE/24" dev vlan5
over '*:c613:05*' vlan5 rx-vlan-packets
