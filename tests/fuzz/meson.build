# Built inside QEMU's tree, where scripts/graft puts this folder. The devices'
# targets are part of QEMU's own fuzzer.
if not get_option('fuzzing')
  subdir_done()
endif

rdma_fuzzers = {
  'fuzz-mads': rdma_opa_sources,
  'fuzz-roce': rdma_roce_sources + files('../rdma-unit/roce-rig.c'),
  'fuzz-rules': rdma_wire_sources + files('../../hw/rdma/opa/family.c',
                                          '../../hw/rdma/opa/packet.c'),
  'fuzz-wire': rdma_wire_sources + files('../rdma-unit/wire-rig.c'),
}
foreach name, sources : rdma_fuzzers
  executable(name, [name + '.c', sources, genh],
             dependencies: [qemuutil, rdma_crc],
             link_args: fuzz_exe_ldflags, build_by_default: false)
endforeach
