symbols_libraries = [base, xxhash, dependency('libdw'), dependency('libelf'), dependency('liblzma'),
  cc.find_library('iberty'), cc.find_library('dl', required: false)]

symbols_sources = files(
  'answer_cache.c',
  'answers.c',
  'debug_search.c',
  'debuginfod.c',
  'demangle.c',
  'dwarf_index.c',
  'elf_file.c',
  'names.c',
  'range_index.c',
  'symbol_table.c',
  'symbolizer.c',
)

symbols = declare_dependency(
  dependencies: symbols_libraries,
  link_with: static_library('symbols', symbols_sources, dependencies: symbols_libraries))
