"""The command line: a module a command, and the only place where settings of the whole process are changed."""
