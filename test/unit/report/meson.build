foreach name : ['growth', 'names', 'merge', 'pruning', 'selection', 'views', 'words']
  test('report_' + name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: [unit_main, sketch, report]),
    suite: 'unit')
endforeach

test('report_command',
  executable('test_command', 'test_command.c', '../../../src/cli/options.c', '../../../src/cli/report.c',
    '../../../src/cli/filter_flags.c', '../../../src/cli/late_names.c',
    dependencies: [unit_main, sketch, report, symbols]),
    suite: 'unit')
