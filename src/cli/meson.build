cli_sources = files(
  'bench.c',
  'bench_runs.c',
  'check.c',
  'diff.c',
  'filter_flags.c',
  'main.c',
  'options.c',
  'outputs.c',
  'report.c',
)
cli_dependencies = [base, profile, report, compare, symbols, daemon]
