# shellcheck shell=bash
# Completions for ddmem. Commands, flags and choices come from the program, so they are never stale.

# _ddmem_offer WORD: offers the lines of stdin that begin with it.
_ddmem_offer() {
    local line
    while read -r line; do
        [[ $line != "$1"* ]] || COMPREPLY+=("$line")
    done
}

_ddmem() {
    local program=${1/#\~/$HOME} word=$2 commands options command=run flag='' value='' i=1
    local position=$COMP_CWORD # _command_offset changes COMP_CWORD
    COMPREPLY=()
    commands=$("$program" --help 2>/dev/null | sed -En 's/^  ([a-z]+)  +[A-Z].*/\1/p')
    if ((COMP_CWORD > 1)) && grep -qxFe "${COMP_WORDS[1]}" <<<"$commands"; then
        command=${COMP_WORDS[i++]}
    fi
    # Lines of "FLAG VALUE".
    options=$("$program" "$command" --help 2>/dev/null | sed -En '/^Options:/,/^$/ {
        s/^  (-.), (--[a-z-]+)( [^ ]+)?.*/\1\3\n\2\3/p; s/^      (--[a-z-]+)( [^ ]+)?.*/\1\2/p }')

    for (( ; i < COMP_CWORD; i++)); do
        if [[ $value ]]; then
            # Bash splits words at these.
            [[ ${COMP_WORDS[i]} == [=@:] || ${COMP_WORDS[i + 1]} == [=@:] ]] || value=''
        elif [[ ${COMP_WORDS[i]} == -* && ${COMP_WORDS[i]} != -- ]]; then
            flag=${COMP_WORDS[i]}
            value=$(awk -v flag="$flag" '$1 == flag { print $2 }' <<<"$options")
        elif [[ $command == run ]]; then
            break
        fi
    done

    case $value in
    FORMAT | METRIC | KIND | WHAT | COLUMN)
        # The refusal of a value lists the choices.
        _ddmem_offer "$word" < <("$program" "$command" "$flag" '?' 2>&1 |
            sed -En "s/, not '.'\$//; s/.* takes //; s/(,| or) /\n/gp")
        ;;
    USER) _ddmem_offer "$word" < <(compgen -u) ;;
    '')
        if ((i == COMP_CWORD)) && [[ $word == -* ]]; then
            ((COMP_CWORD > 1)) || options+=$'\n--version'
            _ddmem_offer "$word" < <(grep -oe '^--[a-z-]*' <<<"$options")
        elif ((COMP_CWORD == 1)) && [[ ! $word ]]; then
            _ddmem_offer '' <<<"$commands"
        elif [[ $command == run ]]; then
            [[ $i == "$COMP_CWORD" || ${COMP_WORDS[i]} != -- ]] || ((i++))
            if declare -F _command_offset >/dev/null; then
                _command_offset "$i"
            elif ((i == COMP_CWORD)); then
                _ddmem_offer "$word" < <(compgen -c -- "$word")
            fi
            ((position > 1)) || _ddmem_offer "$word" <<<"$commands"
        fi
        ;;
    esac
}

complete -o default -F _ddmem ddmem
