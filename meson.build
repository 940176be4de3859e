project(
  'wavemedoids', 'c', 'cython',
  version: files('src/wavemedoids/VERSION'),
  license: 'MIT',
  meson_version: '>=1.13',
  default_options: ['buildtype=release', 'c_std=gnu11'],
)

py = import('python').find_installation(pure: false)

install_subdir(
  'src/wavemedoids',
  install_dir: py.get_install_dir(),
  install_tag: 'python-runtime',
)
subdir('src/_kernels')
