# Built inside QEMU's tree, where scripts/graft puts this folder.
rdma_qtests = {
  'hfi1-test': files('hfi1-driver.c', 'hfi1-link.c', 'hfi1-receive.c',
                     'hfi1-send.c'),
  'hns-test': files('hns-driver.c', 'hns-hostile.c', 'hns-lan.c',
                    'hns-objects.c', 'hns-verbs.c'),
  'irdma-gen2-test': files('ice.c', 'irdma-driver.c', 'irdma-shared.c'),
  'irdma-gen3-test': files('irdma-driver.c', 'irdma-shared.c'),
}
foreach name, sources : rdma_qtests
  executable(name, [name + '.c', 'function.c', sources, genh],
             dependencies: [qemuutil, qos], build_by_default: false)
endforeach
