# These three know nothing of PCI or QOM, so the unit tests link them alone.
rdma_wire_sources = files(
  'wire/bridge.c',
  'wire/capture.c',
  'wire/drops.c',
  'wire/fabric.c',
  'wire/inbound.c',
  'wire/outbound.c',
  'wire/port.c',
  'wire/presence.c',
  'wire/rule.c',
  'wire/socket.c',
)
rdma_opa_sources = files(
  'opa/administrator.c',
  'opa/family.c',
  'opa/manager.c',
  'opa/packet.c',
  'opa/subnet.c',
)
rdma_roce_sources = files(
  'roce/completer.c',
  'roce/engine.c',
  'roce/family.c',
  'roce/keys.c',
  'roce/names.c',
  'roce/packet.c',
  'roce/requester.c',
  'roce/responder.c',
  'roce/responses.c',
  'roce/timeout.c',
)
# For its CRC-32, which uses the CPU's carry-less multiply.
rdma_crc = dependency('libisal', required: false)
configure_file(output: 'config-crc.h',
               configuration: {'CONFIG_RDMA_SIM_ISAL': rdma_crc.found()})
if not rdma_crc.found()
  message('hfi-sim: with no ISA-L, RoCE uses zlib\'s slower CRC-32')
  rdma_crc = zlib
endif

system_ss.add(when: 'CONFIG_RDMA_SIM', if_true: rdma_wire_sources + files(
  'common/clock.c',
  'common/heap.c',
  'common/device.c',
  'common/fence.c',
  'common/guest.c',
  'common/netdev.c',
  'common/pacing.c',
  'common/posted.c',
  'common/worker.c',
))

system_ss.add(when: 'CONFIG_HFI_SIM', if_true: rdma_opa_sources + files(
  'hfi1/chip.c',
  'hfi1/counters.c',
  'hfi1/csr.c',
  'hfi1/dc8051.c',
  'hfi1/egress.c',
  'hfi1/expected.c',
  'hfi1/ingress.c',
  'hfi1/integrity.c',
  'hfi1/interrupt.c',
  'hfi1/link.c',
  'hfi1/pci.c',
  'hfi1/pio.c',
  'hfi1/receive.c',
  'hfi1/sdma.c',
  'hfi1/steer.c',
))

system_ss.add(when: 'CONFIG_ROCE_SIM', if_true: [
  rdma_roce_sources, files('roce/adapter.c', 'roce/offload.c'), rdma_crc,
])

system_ss.add(when: 'CONFIG_IRDMA_SIM', if_true: files(
  'irdma/addresses.c',
  'irdma/control.c',
  'irdma/cq.c',
  'irdma/cqe.c',
  'irdma/cqp.c',
  'irdma/device.c',
  'irdma/events.c',
  'irdma/memory.c',
  'irdma/qp-error.c',
  'irdma/qp.c',
  'irdma/srq.c',
  'irdma/stags.c',
  'irdma/wqe.c',
))

system_ss.add(when: 'CONFIG_IRDMA_GEN2_SIM', if_true: files(
  'irdma/gen2/admin.c',
  'irdma/gen2/firmware.c',
  'irdma/gen2/inert.c',
  'irdma/gen2/link.c',
  'irdma/gen2/pci.c',
  'irdma/gen2/rdma.c',
  'irdma/gen2/rx.c',
  'irdma/gen2/scheduler.c',
  'irdma/gen2/switch.c',
  'irdma/gen2/tx.c',
))

system_ss.add(when: 'CONFIG_IRDMA_GEN3_SIM', if_true: files(
  'irdma/gen3/flush.c',
  'irdma/gen3/lan.c',
  'irdma/gen3/mailbox.c',
  'irdma/gen3/pci.c',
  'irdma/gen3/rdma.c',
  'irdma/gen3/virtchnl.c',
))

system_ss.add(when: 'CONFIG_HNS_SIM', if_true: files(
  'hns/commands.c',
  'hns/cq.c',
  'hns/cqe.c',
  'hns/events.c',
  'hns/flush.c',
  'hns/inert.c',
  'hns/lan.c',
  'hns/mailbox.c',
  'hns/memory.c',
  'hns/nic.c',
  'hns/pci.c',
  'hns/qp.c',
  'hns/registers.c',
  'hns/rocee.c',
  'hns/srq.c',
  'hns/wqe.c',
))
