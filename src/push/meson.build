push_dependencies = [base, profile, report, xxhash.partial_dependency(compile_args: true),
  dependency('libcurl').partial_dependency(compile_args: true, includes: true), cc.find_library('dl')]
push = declare_dependency(
  dependencies: push_dependencies,
  link_with: static_library('push', 'delivery.c', 'increment.c', 'pyroscope.c', 'series_name.c',
    dependencies: push_dependencies))
