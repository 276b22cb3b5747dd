# All that differs between systems. It keeps no state, so each library links a copy of its own.
os_dependencies = [threads]
if system == 'windows'
  os_sources = files(
    'windows/console.cpp',
    'windows/disk.cpp',
    'windows/file.cpp',
    'windows/json_locale.cpp',
    'windows/library.cpp',
    'windows/machine.cpp',
    'windows/pages.cpp',
    'windows/system.cpp',
    'windows/thread.cpp',
    'windows/wait.cpp',
  )
  os_dependencies += meson.get_compiler('cpp').find_library('synchronization')
else
  os_sources = files(
    'posix/console.cpp',
    'posix/file.cpp',
    'posix/json_locale.cpp',
    'posix/library.cpp',
    'posix/pages.cpp',
    'posix/thread.cpp',
  )
  if system == 'darwin'
    os_sources += files('macos/machine.cpp', 'macos/wait.cpp')
  else
    os_sources += files('linux/control_group.cpp', 'linux/machine.cpp', 'linux/wait.cpp')
    os_dependencies += dependency('dl')
  endif
endif

os = declare_dependency(
  link_with: static_library(
    'os',
    os_sources,
    include_directories: '..',
    cpp_args: system == 'windows' ? ['-D_WIN32_WINNT=0x0A00', '-DWIN32_LEAN_AND_MEAN'] : [],
    dependencies: os_dependencies,
    gnu_symbol_visibility: 'inlineshidden',
  ),
  dependencies: os_dependencies,
)
