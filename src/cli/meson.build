cli_sources = files(
  'background.c',
  'bench.c',
  'bench_runs.c',
  'check.c',
  'diff.c',
  'filter_flags.c',
  'job.c',
  'late_names.c',
  'library_path.c',
  'main.c',
  'options.c',
  'outputs.c',
  'pusher.c',
  'recording_options.c',
  'remote.c',
  'report.c',
  'run.c',
  'serve.c',
  'snapshot.c',
  'stop.c',
  'top.c',
  'top_rows.c',
  'top_screen.c',
)
# Static, so that the other commands do not spend their start-up on loading it.
curses = dependency('ncursesw', static: true)
cli_dependencies = [curses, base, profile, report, compare, symbols, daemon, push]
