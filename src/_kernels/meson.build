# Overview of the kernels.
#
# The extension NAME is built from NAME/NAME.pyx, which validates its arrays (common/buffers.pxd)
# and releases the GIL. A vectorized extension also links NAME/kernels.c, compiled once per
# instruction set and dtype from one source (common/simd.h). Each compilation exports a table of
# function pointers, and common/dispatch.c selects one at run time. Kernels start no threads.
#
# k-medoids, nearest neighbors and pairwise distances all call compute_panel_distances
# (distances/panel_distances.h), whose sources are compiled once for the three. Terms:
#   panel          32 rows stored feature by feature, so that vector lanes run across rows
#   tile           the rows and lanes whose sums stay in registers
#   feature block  up to 512 features, summed in one pass
#   leaf           a panel of rows that are adjacent in k-d order, with its bounding box
vectorized_extensions = ['day_statistics', 'distances', 'medoids', 'neighbors', 'patterns', 'reductions', 'scalograms', 'wavelets']
scalar_extensions = ['csv_lines', 'file_reads', 'numeric_rows', 'pivot']

instruction_sets = {'baseline': []}  # SSE2 on x86-64, NEON on Arm
if host_machine.cpu_family() == 'x86_64'
  instruction_sets += {
    'avx2': ['-mavx2', '-mfma'],
    'avx512': ['-mavx512f', '-mavx512dq', '-mavx512bw', '-mavx512vl', '-mfma'],
  }
endif

kernel_args = ['-ffp-contract=fast', '-fno-math-errno', '-Wextra']
cython_args = [
  '-X', 'boundscheck=False,wraparound=False,cdivision=True',
  '-I', meson.current_source_dir() / 'common',
  '-I', meson.current_source_dir() / 'distances',
]
libm = meson.get_compiler('c').find_library('m', required: false)

variant_args = {}
metric_libraries = []
foreach isa, isa_args : instruction_sets
  foreach bits : ['32', '64']
    variant = f'@isa@_@bits@'
    args = kernel_args + isa_args + [f'-DREAL_BITS=@bits@', f'-DKERNEL_TABLE=kernels_@variant@']
    variant_args += {variant: args}
    metric_libraries += static_library(
      f'metrics_@variant@', 'distances/elastic.c', 'distances/panel_distances.c',
      c_args: args,
      gnu_symbol_visibility: 'hidden',
    )
  endforeach
endforeach

foreach name : vectorized_extensions + scalar_extensions
  sources = [name / f'@name@.pyx']
  variants = []
  if name in vectorized_extensions
    sources += 'common/dispatch.c'
    foreach variant, args : variant_args
      variants += static_library(
        f'@name@_@variant@', name / 'kernels.c',
        c_args: args,
        gnu_symbol_visibility: 'hidden',
      )
    endforeach
  endif
  if name in ['distances', 'medoids', 'neighbors']
    variants += metric_libraries
  endif

  py.extension_module(
    name, sources,
    cython_args: cython_args,
    link_with: variants,
    dependencies: libm,
    limited_api: '3.14',
    subdir: 'wavemedoids/_kernels',
    install: true,
  )
endforeach
