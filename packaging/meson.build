# An installed hfi-sim is a copy of the checkout, with "built" added. It keeps
# the sources, for scripts/graft and for a QEMU with sanitizers.
top = meson.project_source_root()
bindir = get_option('bindir')
home = get_option('libexecdir') / 'hfi-sim'

compiled = ['__pycache__']
foreach package : ['bench', 'check', 'cli', 'cluster', 'images', 'verdict']
  compiled += package / '__pycache__'
endforeach
install_subdir(top / 'hfisim', install_dir: home, exclude_directories: compiled)
install_subdir(top / 'scripts', install_dir: home,
               exclude_files: ['coverage', 'lint', 'test'])
foreach folder : ['fuzz', 'qtest', 'unit']
  install_subdir(top / 'tests' / folder, install_dir: home / 'tests')
endforeach
foreach folder : ['adapters', 'guest', 'hw', 'include']
  install_subdir(top / folder, install_dir: home)
endforeach
install_data(top / 'VERSION', top / 'meson.build', top / 'meson_options.txt',
             install_dir: home)

manual = get_option('datadir') / 'doc/hfi-sim'
install_subdir(top / 'docs', install_dir: manual)
install_data(top / 'README.md', top / 'CHANGELOG.md', install_dir: manual)

launcher_path = {'PYTHONPATH': top}
custom_target(output: 'built',
              command: [find_program('collect'), '@OUTPUT@',
                        get_option('architectures')],
              env: launcher_path,
              build_always_stale: true,
              console: true,
              install: true,
              install_dir: home)

foreach name, folder : {
  'hfi-sim.1': get_option('mandir') / 'man1',
  'hfi-sim': get_option('datadir') / 'bash-completion/completions',
}
  custom_target(output: name,
                command: [find_program('describe'), '@OUTPUT@'],
                env: launcher_path,
                build_always_stale: true,
                install: true,
                install_dir: folder)
endforeach

# Relative, so that the prefix can be moved.
to_home = home
foreach part : bindir.split('/')
  to_home = '..' / to_home
endforeach
install_symlink('hfi-sim', install_dir: bindir,
                pointing_to: to_home / 'scripts/hfi-sim')
foreach cpu : get_option('architectures')
  install_symlink('hfi-sim-qemu-' + cpu, install_dir: bindir,
                  pointing_to: to_home / 'built' / cpu / 'bin/qemu-system-' + cpu)
endforeach

# For "import hfisim", and for pytest to find the plugin.
site = run_command(find_program('python-folder'), get_option('prefix'),
                   check: true).stdout().strip()
to_home = home
foreach part : site.split('/')
  to_home = '..' / to_home
endforeach
install_symlink('hfisim', install_dir: site, pointing_to: to_home / 'hfisim')
metadata = site / 'hfi_sim-' + meson.project_version() + '.dist-info'
install_data('entry_points.txt', install_dir: metadata)
configure_file(input: 'METADATA.in', output: 'METADATA', install_dir: metadata,
               configuration: {'version': meson.project_version()})

test('scripts/test', find_program(top / 'scripts/test'), timeout: 0, verbose: true)
