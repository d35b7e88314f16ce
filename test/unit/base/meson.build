foreach name : ['containers']
  test('base ' + name, executable('test_' + name, 'test_' + name + '.c', dependencies: unit_main))
endforeach
