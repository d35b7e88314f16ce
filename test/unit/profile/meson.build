sketch = declare_dependency(
  include_directories: include_directories('.'),
  dependencies: profile,
  link_with: static_library('sketch', 'sketch.c', dependencies: profile))

foreach name : ['format', 'save']
  test('profile_' + name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: [unit_main, sketch]),
    suite: 'unit')
endforeach
