test('daemon worker model', executable('test_worker_model', 'test_worker_model.c', 'naive_model.c',
  dependencies: [unit_main, daemon]), timeout: 120)
test('daemon timeline', executable('test_timeline', 'test_timeline.c', dependencies: [unit_main, daemon]))
