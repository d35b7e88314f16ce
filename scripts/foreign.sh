# shellcheck shell=bash
# What scripts/cross and scripts/emulate share: another architecture's names and packages.

# choose_architecture NAME: sets architecture, debian, multiarch, triplet, emulator and folder.
# shellcheck disable=SC2034,SC2154
choose_architecture() {
    architecture=${1-}
    case $architecture in
    i686) debian=i386 multiarch=i386-linux-gnu triplet=i686-linux-gnu emulator= ;;
    aarch64) debian=arm64 multiarch=aarch64-linux-gnu triplet=$multiarch emulator=qemu-aarch64 ;;
    armhf) debian=armhf multiarch=arm-linux-gnueabihf triplet=$multiarch emulator=qemu-arm ;;
    *) say "name one of i686, aarch64 and armhf; try --help" && exit 2 ;;
    esac
    folder=$root/build/$architecture
}

# download_packages FOLDER PACKAGE...: fetches them, with all that they need, into FOLDER/archives.
# apt gets a state of its own, so that this needs no root and changes no installed package.
download_packages() {
    local state=$1 lists=$folder/package-lists
    shift
    local apt=(apt-get -y -q -o "APT::Architecture=$debian" -o "APT::Architectures=$debian"
        -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
        -o "Dir::State::Lists=$lists" -o Acquire::Languages=none -o Debug::NoLocking=true)

    rm -rf "$state"
    mkdir -p "$lists/partial" "$state/archives/partial"
    touch "$state/status"
    # Other sources may lack this architecture. If ours does, the next step says so.
    "${apt[@]}" update </dev/null &>/dev/null || true
    quietly "${apt[@]}" install --download-only --no-install-recommends "$@"
}

# unpack_package FILE FOLDER [TAR_OPTION...]: into a tree whose /bin, /sbin and /lib lie in /usr.
unpack_package() {
    local name
    for name in bin sbin lib; do
        mkdir -p "$2/usr/$name" && ln -sfn "usr/$name" "$2/$name"
    done
    dpkg-deb --fsys-tarfile "$1" |
        tar -x --keep-directory-symlink --no-same-owner --exclude=./usr/share/{doc,man,locale} -C "$2" "${@:3}"
}
