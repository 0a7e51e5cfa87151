#!/usr/bin/env bash
# Random bits of the loaded file are flipped. Each flip that passes the self-check must lie where a
# bit can be without meaning, and must leave the program's output as it was.
# targets: x86_64 aarch64
# plain-only
. "$(dirname "$0")/common.sh"

# The call frame instructions, without padding and without advances that nothing follows.
frame_instructions() {
  readelf --debug-dump=frames "$1" | awk '
    /DW_CFA_nop/ { next }
    /DW_CFA_advance_loc/ { advances = advances $0; next }
    /DW_CFA_/ { printf "%s", advances }
    { advances = ""; print }'
}

has_same_unwind_rules() {
  cmp -s <(readelf -wF "$1") <(readelf -wF "$2") ||
    cmp -s <(frame_instructions "$1") <(frame_instructions "$2")
}

# changed_mnemonics FILE MUTANT: of the instructions that differ, each once. All that do nothing
# count as nop, and a ret to a register as the br that it is.
changed_mnemonics() {
  local listing=("$TOOL-objdump" -d --no-show-raw-insn -j .text -j .hone.text)
  { diff <("${listing[@]}" "$1" | tail -n +3) <("${listing[@]}" "$2" | tail -n +3) || true; } |
    cut -sf 2- | sed -E 's/^((rex[.A-Z]*|repz|repnz|data16|addr32|[c-gs]s) +)+//
      s/^(nop|endbr64|xchg +%ax,%ax).*/nop/; s/^ret\s+x/br /; s/\s.*//' | sort -u | xargs
}

explain_survivor() {
  local file=$1 survivor=$2 region=$3
  case $region in
  .note.gnu.build-id) ;; # any value will do
  .hone.program_headers) # the loader ignores physical addresses, and most fields of other headers
    cmp <(readelf -lW "$file" | awk '$1 == "LOAD" && $7 != "RW" { $4 = ""; print }') \
      <(readelf -lW "$survivor" 2>/dev/null | awk '$1 == "LOAD" && $7 != "RW" { $4 = ""; print }')
    ;;
  .hone.map) ;; # nothing reads it at run time
  .eh_frame) has_same_unwind_rules "$file" "$survivor" ;;
  .hone.except_table) ;; # a call site grows over inserted code or past the fragment's end
  .hone.rodata | .hone.runtime) [[ $file == app.counting ]] ;; # the profile's name and size
  .text | .hone.text)
    # A nop or marker becomes a nop; a prefix has no effect; a target is an equivalent place; a
    # site of target profiling moves to an unused entry.
    changed_mnemonics "$file" "$survivor" |
      grep -Eqx 'nop|j[a-z]+|call|lea|cmp|push|b|bl|br|b\.[a-z]+|[ct]bn?z|add|mov'
    ;;
  *) false ;;
  esac
}

seed=0
for linking in "-fPIE -pie -DGAP=$((200 << 20))" '-fno-PIE -no-pie'; do
  # shellcheck disable=SC2086
  build_subject $linking
  for file in app.counting app.fast; do
    mutate app $file $((++seed)) 700 >survivors
    echo "$file $linking: $(wc -l <survivors) survivors"
    (($(wc -l <survivors) < 56)) || die "more than 8% of the flips passed"
    while read -r survivor region address bit; do
      explain_survivor $file "$survivor" "$region" || die "bit $bit at $address, in $region, matters"
      HONE_PROFILE=$PWD/unused/%p timeout 20 "${RUN[@]}" "./$survivor" 2>/dev/null | cmp - expected ||
        die "bit $bit at $address, in $region, changes the program"
    done <survivors
  done
  instrument_options=(--atomic)
done
