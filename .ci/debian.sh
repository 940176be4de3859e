# install_packages PACKAGE...: installs Debian packages that are missing.
install_packages() {
    dpkg -s "$@" >/dev/null 2>&1 && return
    local sudo=; [ "$(id -u)" = 0 ] || sudo=sudo
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@" >/dev/null
}
