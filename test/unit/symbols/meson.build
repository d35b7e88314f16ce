foreach name : ['answer_cache', 'jit_dump', 'jit_perf_map', 'modules', 'names', 'ranges']
  test('symbols ' + name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: [unit_main, symbols]))
endforeach

# Driven by the Python suites, which compare them with other tools.
executable('resolve', 'resolve.c', dependencies: symbols)
executable('resolve_jit', 'resolve_jit.c', dependencies: symbols)
