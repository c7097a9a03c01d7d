# Built inside QEMU's tree, where scripts/graft puts this folder.
rdma_unit_tests = {
  'test-faults': rdma_wire_sources,
  'test-roce': rdma_roce_sources + files('roce-rig.c'),
  'test-subnet': rdma_opa_sources,
  'test-wire': rdma_wire_sources + files('wire-rig.c'),
}
foreach name, sources : rdma_unit_tests
  executable(name, [name + '.c', sources, genh],
             dependencies: [qemuutil, rdma_isal],
             build_by_default: false)
endforeach
