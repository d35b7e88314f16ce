test('push_increment',
  executable('test_increment', 'test_increment.c', dependencies: [unit_main, sketch, push]),
  suite: 'unit')
