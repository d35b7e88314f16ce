# One line for each target: NAME.c becomes fuzz_NAME.
fuzz_targets = {
  'budget': [compare],
  'jit_dump': [symbols],
  'perf_map': [symbols],
  'profile_reader': [report],
}

foreach name, dependencies : fuzz_targets
  executable('fuzz_' + name, name + '.c', dependencies: dependencies, link_args: '-fsanitize=fuzzer')
endforeach
