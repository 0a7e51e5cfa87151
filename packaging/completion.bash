# Completion for hone in bash. It reads the command's own --help, so it fits any release.
# shellcheck shell=bash

_hone_offer() { mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2"); }

# An empty COMPREPLY leaves file names to the shell.
_hone() {
  local hone=${1/#\~/$HOME} word=$2 previous=$3 help i
  COMPREPLY=()
  for ((i = 2; i < COMP_CWORD; i++)); do
    [[ ${COMP_WORDS[i]} == -- ]] || continue
    if declare -F _command_offset >/dev/null; then
      _command_offset $((i + 1))
    elif ((COMP_CWORD == i + 1)); then
      mapfile -t COMPREPLY < <(compgen -c -- "$word")
    fi
    return
  done
  if ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then
    _hone_offer "$("$hone" --help | sed -n '/^Commands:/,/^$/ s/^  \([^ ]*\).*/\1/p') --help --version" "$word"
    return
  fi

  help=$("$hone" "${COMP_WORDS[1]}" --help 2>/dev/null) || return
  if [[ $help =~ ^Usage:\ hone\ [^\ ]+\ ([a-z]+(\|[a-z]+)+) ]]; then
    if ((COMP_CWORD == 2)); then
      _hone_offer "${BASH_REMATCH[1]//|/ } --help" "$word"
      return
    fi
    help=$("$hone" "${COMP_WORDS[@]:1:2}" --help 2>/dev/null)
  fi

  [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
  if [[ $word == -* ]]; then
    _hone_offer "$(sed -En 's/^  (-., |    )(--[^ ]+).*/\2/p' <<<"$help")" "$word"
  elif [[ $previous == -* ]]; then
    _hone_offer "$(awk -v flag="$previous" '
      /^  (-., |    )--/ { found = $1 == flag || $1 == flag "," || $2 == flag }
      found && sub(/^ +one of: /, "") { gsub(/,/, ""); print }' <<<"$help")" "$word"
  fi
}
complete -o default -o bashdefault -F _hone hone
