report_dependencies = [base, profile, dependency('jansson'), dependency('libutf8proc')]
report_sources = files(
  'call_tree.c',
  'callsite_table.c',
  'coverage.c',
  'folded.c',
  'frame_role.c',
  'json.c',
  'markup.c',
  'metric.c',
  'places.c',
  'ranking.c',
  'safe_text.c',
  'screen.c',
  'selection.c',
  'short_name.c',
  'stack_tree.c',
  'summary.c',
  'warnings.c',
)
report = declare_dependency(
  dependencies: report_dependencies,
  link_with: static_library('report', report_sources, dependencies: report_dependencies))
