heap = declare_dependency(dependencies: base)
