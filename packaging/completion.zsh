#compdef hone
# Completion for hone in zsh. It reads the command's own --help, so it fits any release.

local hone=${~words[1]} help dashes=${words[(i)--]}
local -a specs match mbegin mend

if ((dashes < CURRENT)); then
  shift $dashes words
  ((CURRENT -= dashes))
  _normal
  return
fi
if ((CURRENT == 2)) || [[ $words[2] == help ]]; then
  specs=(${(f)"$($hone --help | sed -n '/^Commands:/,/^$/ s/^  \([^ ]*\) */\1:/p')"})
  _describe command specs
  return
fi

help=$($hone $words[2] --help 2>/dev/null) || return
if [[ $help == (#b)"Usage: hone $words[2] "([a-z]##\|[a-z\|]##)" "* ]]; then
  if ((CURRENT == 3)); then
    compadd -- ${(s:|:)match[1]}
    return
  fi
  help=$($hone $words[2,3] --help 2>/dev/null)
fi

specs=(${(f)"$(awk '
  function finish(  tail) {
    if (!name) return
    gsub(/[][\\]/, "\\\\&", text)
    tail = "[" text "]" (value ? ":" value ":" action : "")
    print "*" name (value ? "=" : "") tail
    if (letter) print "*" letter (value ? "+" : "") tail
    name = ""
  }
  match($0, /^  (-., |    )--[^ ]+( [A-Z][^ a-z]*)?/) {
    finish()
    text = substr($0, RLENGTH + 1)
    sub(/^ +/, "", text)
    $0 = substr($0, 1, RLENGTH)
    letter = $1 ~ /,$/ ? substr($1, 1, 2) : ""
    name = letter ? $2 : $1
    value = letter ? $3 : $2
    action = value == "N" ? " " : "_files"
    next
  }
  name && sub(/^ +one of: /, "") { gsub(/,/, ""); action = "(" $0 ")"; next }
  name && sub(/^ +/, "") { text = $0; next }
  { finish() }' <<<$help)"})
shift words
((CURRENT--))
_arguments $specs '*:file:_files'
