# Shared by the other scripts, which source it from the project's root.

has() { command -v "$1" >/dev/null; }

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

# install_packages APT DNF BREW: each argument holds the packages' names for that manager.
install_packages() {
    if has apt-get; then
        as_root apt-get update -q
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends $1
    elif has dnf; then
        as_root dnf install -y $2
    elif has brew; then
        brew install $3
    else
        echo "Install this with your package manager, then run the script again: $1" >&2
        exit 1
    fi
}

# Installs the locked dependencies into .venv. The arguments go to `uv sync`.
sync_environment() {
    PATH="$PWD/.tools/bin:$PATH"
    if ! uv --version >/dev/null 2>&1; then
        # Debian and Ubuntu ship Python without the part that gives a venv its pip.
        python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv python3-pip python
        python3 -m venv .tools
        .tools/bin/pip install --quiet uv
        hash -r
    fi
    uv sync --quiet --frozen --inexact "$@"
    PATH="$PWD/.venv/bin:$PATH"
}
