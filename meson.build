project('hfi-sim',
        version: files('VERSION'),
        license: 'GPL-2.0-or-later',
        meson_version: '>=1.0.0',
        default_options: ['c_std=gnu11', 'warning_level=2', 'optimization=2'])

# With no tree, the launcher fetches Debian's, and comes back here to build it.
qemu_source = get_option('qemu_source')
if qemu_source == ''
  subdir('packaging')
  subdir_done()
endif
meson.add_install_script('sh', '-c',
                         'echo "To install, leave out -Dqemu_source." >&2; exit 1')

add_languages('c', native: false)
# QEMU needs it. Checking here fails in a second, and by name.
dependency('glib-2.0', version: '>=2.66', native: true)

# QEMU's own ninja knows what is stale, so these targets always run it.
guest_cpu = host_machine.cpu_family()
build_qemu = [find_program('scripts/build-qemu', native: true), qemu_source,
              guest_cpu, get_option('sanitizer'), '@OUTDIR@']

qemu = custom_target('qemu',
                     output: 'qemu-system-' + guest_cpu,
                     command: [build_qemu, 'qemu-system-' + guest_cpu],
                     build_by_default: true,
                     build_always_stale: true,
                     console: true)

# They link QEMU's own libraries, so they too are built in its tree.
native_tests = {
  'rdma-qtest': ['hfi1-test', 'hns-test', 'irdma-gen2-test', 'irdma-gen3-test',
                 'machine-test', 'stall-test'],
  'rdma-unit': ['test-faults', 'test-roce', 'test-subnet', 'test-wire'],
}
test_names = []
test_targets = []
foreach folder, names : native_tests
  foreach name : names
    test_names += name
    test_targets += 'tests' / folder / name
  endforeach
endforeach
test_programs = custom_target('native-tests',
                              output: test_names,
                              command: [build_qemu, test_targets],
                              depends: qemu,
                              build_always_stale: true,
                              console: true)
foreach i : range(test_names.length())
  test(test_names[i], test_programs[i], args: ['--tap', '-k'], protocol: 'tap',
       env: {'QTEST_QEMU_BINARY': qemu.full_path()}, timeout: 600)
endforeach
alias_target('test-programs', test_programs)

if get_option('sanitizer') == 'address'
  fuzzers = ['qemu-fuzz-' + guest_cpu]
  fuzz_targets = fuzzers
  foreach name : ['fuzz-mads', 'fuzz-roce', 'fuzz-rules', 'fuzz-wire']
    fuzzers += name
    fuzz_targets += 'tests/rdma-fuzz' / name
  endforeach
  alias_target('fuzzers', custom_target('fuzz-programs',
                                        output: fuzzers,
                                        command: [build_qemu, fuzz_targets],
                                        build_always_stale: true,
                                        console: true))
endif

if guest_cpu == 'x86_64'
  executable('tsc-khz', 'scripts/host/tsc-khz.c')
endif

# Programs that run in guests, so they build against the guest's libraries.
sysroot = get_option('guest_sysroot')
guest_compile_args = ['-D_GNU_SOURCE']
guest_link_args = []
if sysroot != ''
  libraries = sysroot / 'usr/lib' / guest_cpu + '-linux-gnu'
  guest_compile_args += ['--sysroot=' + sysroot]
  guest_link_args += ['--sysroot=' + sysroot, '-B' + libraries, '-L' + libraries,
                      '-Wl,-rpath-link,' + libraries]
endif

subdir('guest/agent')
subdir('guest/programs')
