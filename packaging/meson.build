datadir = get_option('datadir')

install_headers('../include/ddmem.h')
import('pkgconfig').generate(name: 'ddmem',
  description: 'Marks, snapshots and pool blocks for the ddmem heap profiler; a header with nothing to link')

install_data('completion.bash', rename: 'ddmem', install_dir: datadir / 'bash-completion/completions')
install_data('completion.zsh', rename: '_ddmem', install_dir: get_option('zsh_completions'))
install_subdir('../docs', strip_directory: true, install_dir: datadir / 'doc/ddmem')

if meson.can_run_host_binaries()
  custom_target('man_page', input: ['man_page.py', 'ddmem.1.in'], output: 'ddmem.1',
    command: [find_program('python3'), '@INPUT@', get_option('prefix') / datadir / 'doc/ddmem', ddmem],
    capture: true, install: true, install_dir: get_option('mandir') / 'man1')
endif
