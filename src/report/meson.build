pprof_code = custom_target('pprof',
  input: 'pprof.proto',
  output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'])

subdir('html')

report_dependencies = [base, profile, dependency('jansson'), dependency('libutf8proc'), dependency('zlib'),
  dependency('libpng'), cc.find_library('m')]
report_sources = files(
  'call_tree.c',
  'callsite_table.c',
  'coverage.c',
  'estimate.c',
  'folded.c',
  'frame_role.c',
  'growth.c',
  'growth_text.c',
  'gzip_stream.c',
  'jit_frames.c',
  'jit_hint.c',
  'json.c',
  'markdown.c',
  'markup.c',
  'massif.c',
  'metric.c',
  'notices.c',
  'page_picture.c',
  'pixel_font.c',
  'places.c',
  'pprof.c',
  'pruned_tree.c',
  'python.c',
  'ranking.c',
  'resident.c',
  'safe_text.c',
  'screen.c',
  'selection.c',
  'short_name.c',
  'stack_tree.c',
  'summary.c',
  'tallies.c',
  'timeline_json.c',
  'warnings.c',
)
report = declare_dependency(
  dependencies: report_dependencies,
  link_with: static_library('report', report_sources, pprof_code, html_sources, dependencies: report_dependencies))
