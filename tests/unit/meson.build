# Built inside QEMU's tree, where scripts/graft puts this folder.
if not have_system
  subdir_done()
endif

rdma_unit_tests = {
  'test-faults': rdma_wire_sources,
  'test-roce': rdma_roce_sources + files('roce-rig.c'),
  'test-subnet': rdma_opa_sources,
  'test-wire': rdma_wire_sources + files('wire-rig.c'),
}
foreach name, sources : rdma_unit_tests
  program = executable(name, [name + '.c', sources, genh],
                       dependencies: [qemuutil, rdma_crc],
                       build_by_default: false)
  test(name, program, args: ['--tap', '-k'], protocol: 'tap', timeout: 600,
       suite: 'rdma')
endforeach
