project('ddmem', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64',
  '-DDDMEM_VERSION="@0@"'.format(meson.project_version()), language: 'c')

if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

includes = include_directories('include', 'src')
threads = dependency('threads')
xxhash = dependency('libxxhash')

subdir('src/base')
subdir('src/profile')
subdir('src/symbols')
subdir('src/report')
subdir('src/report/compare')
subdir('src/heap')
subdir('src/daemon')
subdir('src/lib')
subdir('src/cli')

# Declared here so that both land at the top of the build folder.
ddmem = executable('ddmem', cli_sources, dependencies: cli_dependencies, install: true)

if get_option('tests')
  subdir('test')
endif
