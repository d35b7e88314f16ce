profile = declare_dependency(dependencies: base)
