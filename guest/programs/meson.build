guest_programs = {
  'cm-churn': [['cm-churn.c', 'endpoint.c'], ['-lrdmacm', '-libverbs']],
  'cm-flush': [['cm-flush.c'], ['-lrdmacm', '-libverbs']],
  'hns-inline': [['hns-inline.c', 'endpoint.c'], ['-libverbs']],
  'pci-check': [['pci-check.c'], ['-lpci']],
  'verbs-check': [['verbs-check.c', 'endpoint.c'], ['-libverbs']],
  'verbs-flood': [['verbs-flood.c', 'endpoint.c'], ['-libverbs']],
  'verbs-case': [['verbs-case.c', 'case-commands.c', 'case-datagrams.c',
                  'case-errors.c', 'case-link.c', 'case-loss.c',
                  'case-queues.c', 'case-receive.c', 'case-rules.c',
                  'case-uc.c', 'case-windows.c', 'endpoint.c'], ['-libverbs']],
}
foreach name, program : guest_programs
  executable(name, program[0],
             c_args: guest_compile_args,
             link_args: guest_link_args + program[1])
endforeach
