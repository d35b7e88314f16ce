test('heap live table', executable('test_live_table', 'test_live_table.c', dependencies: [unit_main, heap]))
