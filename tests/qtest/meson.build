# Built inside QEMU's tree, where scripts/graft puts this folder.
if not have_system
  subdir_done()
endif

# They run on q35. In a build for another processor they are only compiled.
x86 = 'qemu-system-x86_64'
emulator = x86 in emulators ? emulators[x86] : disabler()
irdma_qtests = files('irdma-addresses.c', 'irdma-driver.c', 'irdma-hostile.c',
                     'irdma-shared.c', 'irdma-verbs.c')
rdma_qtests = {
  'hfi1-test': files('hfi1-chip.c', 'hfi1-driver.c', 'hfi1-hostile.c',
                     'hfi1-link.c', 'hfi1-receive.c', 'hfi1-send.c'),
  'hns-test': files('hns-driver.c', 'hns-hostile.c', 'hns-lan.c',
                    'hns-objects.c', 'hns-verbs.c'),
  'irdma-gen2-test': irdma_qtests + files('ice.c'),
  'irdma-gen3-test': irdma_qtests,
  'machine-test': files('hns-driver.c'),
  'stall-test': files('hns-driver.c', 'hns-objects.c'),
}
foreach name, sources : rdma_qtests
  program = executable(name, [name + '.c', 'function.c', sources, genh],
                       dependencies: [qemuutil, qos], build_by_default: false)
  test(name, program, args: ['--tap', '-k'], protocol: 'tap', timeout: 600,
       env: {'QTEST_QEMU_BINARY': emulator.full_path()}, depends: emulator,
       suite: 'rdma')
endforeach
