base = declare_dependency(
  include_directories: includes,
  link_with: static_library('base', 'arena.c', 'index_map.c', 'memory.c', 'message.c', 'text_table.c',
    'replacement.c', 'units.c',
    include_directories: includes))
