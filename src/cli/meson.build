cli_sources = files(
  'background.c',
  'job.c',
  'library_path.c',
  'main.c',
  'options.c',
  'recording_options.c',
  'remote.c',
  'report.c',
  'run.c',
  'serve.c',
  'snapshot.c',
  'stop.c',
)
cli_dependencies = [base, profile, report, symbols, daemon]
