# These two know nothing of PCI or QOM, so the unit tests link them alone.
rdma_wire_sources = files(
  'wire/capture.c',
  'wire/fabric.c',
  'wire/inbound.c',
  'wire/outbound.c',
  'wire/port.c',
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

system_ss.add(when: 'CONFIG_RDMA_SIM', if_true: rdma_wire_sources + files(
  'common/device.c',
  'common/guest.c',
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
