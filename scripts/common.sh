# shellcheck shell=bash
# What the scripts share. Nothing here reads stdin, writes to stdout or changes the working directory.

root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")

say() {
    echo "${0##*/}: $*" >&2
}

# quietly COMMAND...: shows the output only if the command fails.
quietly() {
    local output
    output=$("$@" 2>&1 </dev/null) && return
    printf '%s\n' "$output" >&2
    say "failed: $*"
    return 1
}

# packages_of GROUP...
packages_of() {
    awk -v groups=" $* " 'index(groups, " " $1 " ") && NF { for (i = 2; i <= NF; i++) print $i }' \
        "$root/scripts/packages" | sort -u
}

# install_packages GROUP...
install_packages() {
    local wanted missing
    mapfile -t wanted < <(packages_of "$@")
    if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
        say "this needs your system's equivalents of these Debian packages: ${wanted[*]}"
        return
    fi
    mapfile -t missing < <(comm -23 <(printf '%s\n' "${wanted[@]}") \
        <(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' | sort -u))
    ((${#missing[@]})) || return 0

    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 -y -q)
    say "installing with apt-get: ${missing[*]}"
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            say "there is no sudo here; as root, run: apt-get install ${missing[*]}"
            return 1
        fi
        apt=(sudo "${apt[@]}")
    fi
    # The first try fails where the package lists are absent or stale.
    "${apt[@]}" install --no-install-recommends "${missing[@]}" </dev/null &>/dev/null && return
    quietly "${apt[@]}" update || true
    quietly "${apt[@]}" install --no-install-recommends "${missing[@]}"
}

# configure FOLDER [OPTION...]: sets a build folder up, or gives an existing one the options.
configure() {
    local folder=$1
    shift
    if [[ -f $folder/build.ninja ]]; then
        quietly ninja -C "$folder" build.ninja && quietly meson configure "$folder" "$@"
    else
        quietly meson setup "$@" "$folder" "$root"
    fi
}

# Builds ddmem and its library in build/, without the tests. Several callers take turns.
build_product() (
    local targets
    mkdir -p "$root/build" && exec 9<"$root/build" && flock 9 || exit
    if [[ ! -f $root/build/build.ninja ]]; then
        say "building in $root/build"
        configure "$root/build" -Dtests=false || exit
    fi
    quietly ninja -C "$root/build" build.ninja || exit
    mapfile -t targets < <(ninja -C "$root/build" -t query all |
        sed -n '/^  outputs:/q; \|^    test/|d; /^    meson-/d; s/^    //p')
    quietly ninja -C "$root/build" "${targets[@]}"
)
