cli_sources = files(
  'main.c',
  'options.c',
  'report.c',
)
cli_dependencies = [base, profile, report, symbols, daemon]
