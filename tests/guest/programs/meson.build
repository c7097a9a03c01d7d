# Programs that run in guests, so they build against the guest's libraries.
sysroot = get_option('guest_sysroot')
compile_args = ['-D_GNU_SOURCE']
link_args = []
if sysroot != ''
  libraries = sysroot / 'usr/lib' / guest_cpu + '-linux-gnu'
  compile_args += ['--sysroot=' + sysroot]
  link_args += ['--sysroot=' + sysroot, '-B' + libraries, '-L' + libraries,
                '-Wl,-rpath-link,' + libraries]
endif

guest_programs = {
  'cm-churn': [['cm-churn.c', 'endpoint.c'], ['-lrdmacm', '-libverbs']],
  'cm-flush': [['cm-flush.c'], ['-lrdmacm', '-libverbs']],
  'hns-inline': [['hns-inline.c', 'endpoint.c'], ['-libverbs']],
  'pci-check': [['pci-check.c'], ['-lpci']],
  'verbs-check': [['verbs-check.c', 'endpoint.c'], ['-libverbs']],
  'verbs-flood': [['verbs-flood.c', 'endpoint.c'], ['-libverbs']],
  'verbs-case': [['verbs-case.c', 'case-commands.c', 'case-errors.c',
                  'case-link.c', 'case-loss.c', 'case-queues.c',
                  'case-receive.c', 'case-rules.c', 'case-uc.c',
                  'case-windows.c', 'endpoint.c'], ['-libverbs']],
}
foreach name, program : guest_programs
  executable(name, program[0],
             c_args: compile_args,
             link_args: link_args + program[1])
endforeach
