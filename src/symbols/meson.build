symbols = declare_dependency(dependencies: base)
