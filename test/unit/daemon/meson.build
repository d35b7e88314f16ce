test('daemon worker model', executable('test_worker_model', 'test_worker_model.c', 'naive_model.c',
  dependencies: [unit_main, daemon]), timeout: 120)
