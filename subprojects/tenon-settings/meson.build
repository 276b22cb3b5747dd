# How the overlays in ../packagefiles compile a library. Each passes `for_speed` or `for_size` as
# the `kwargs` of static_library(), and states its own macros with add_project_arguments().
project('tenon-settings')

# With a section for each function, the linker keeps only what Tenon calls.
flags = ['-w', '-ffunction-sections', '-fdata-sections']
shared = {
  'c_args': flags,
  'cpp_args': flags,
  'pic': true,
  'gnu_symbol_visibility': 'inlineshidden',
  'build_by_default': false,
  # A file of the library, such as VERSION, must not hide a standard header.
  'implicit_include_directories': false,
}
options = ['c_std=gnu11', 'warning_level=0', 'werror=false', 'b_ndebug=true']

is_optimised = get_option('optimization') not in ['0', 'g', 'plain']
small = is_optimised ? ['optimization=s'] : []

for_speed = shared + {'override_options': options + ['unity=off']}
for_size = shared + {'override_options': options + small + ['unity=off']}
# For sources whose file-local names do not clash, which compile much faster together.
for_size_in_one = shared + {'override_options': options + small + ['unity=on', 'unity_size=200']}
