test('lib baton', executable('test_baton', 'test_baton.c', dependencies: unit_main))
