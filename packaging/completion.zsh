#compdef ddmem
# Commands, flags and choices come from the program, so they are never stale.

local program=${~words[1]} command=run line action about answer=1
local -a subcommands specs match mbegin mend

subcommands=(${(f)"$($program --help 2>/dev/null | sed -En 's/^  ([a-z]+)  +([A-Z])/\1:\2/p')"})
if (( CURRENT == 2 )) && [[ $PREFIX != -* ]]; then
  _describe subcommand subcommands && answer=0
  [[ -n $PREFIX ]] || return answer
elif (( CURRENT > 2 && ${subcommands[(I)${(b)words[2]}:*]} )); then
  command=$words[2]
  shift words
  (( CURRENT-- ))
fi

# The refusal of a value lists the choices.
_ddmem_choices() {
  compadd -- ${(f)"$($program $command $1 '?' 2>&1 | sed -En "s/, not '.'\$//; s/.* takes //; s/(,| or) /\n/gp")"}
}

# One line for each option.
for line in ${(f)"$($program $command --help 2>/dev/null | sed -n '/^Options:/,/^$/p' | sed -Ez 's/\n {8,}/  /g')"}; do
  [[ $line =~ '^ +((-.), )?(--[a-z-]+)( ([^ ]+))?  +(.*)' ]] || continue
  about=${${match[6]//  / }//[][]/}
  case $match[5] in
    FILE|OLD|NAME) action=_files ;;
    DIR) action='_files -/' ;;
    USER) action=_users ;;
    CMD) action=_cmdstring ;;
    FORMAT|METRIC|KIND|WHAT|COLUMN) action="{_ddmem_choices $match[3]}" ;;
    *) action=' ' ;;
  esac
  specs+=("*$match[3]${match[5]:+=}[$about]${match[5]:+:$match[5]:$action}")
  [[ -z $match[2] ]] || specs+=("*$match[2]${match[5]:++}[$about]${match[5]:+:$match[5]:$action}")
done

case $command in
  run) _arguments -S $specs '(-)1:command:_command_names -e' '*::argument:_normal' ;;
  report|diff|check) _arguments -S $specs '*:profile:_files -g "*.ddmem(-.)"' ;;
  *) _arguments $specs ;;
esac && answer=0
return answer
