# Driven by test/e2e/test_symbolizer.py.
executable('resolve', 'resolve.c', dependencies: symbols)
