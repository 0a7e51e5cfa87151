#!/usr/bin/env bash
# Each of the self-check's five rules catches its faults, in counting and in optimized files.
# targets: x86_64 aarch64
. "$(dirname "$0")/common.sh"

build_subject -fPIE -pie
for file in app.counting app.fast; do
  expect_equal "$(hone verify app $file --json | jq -c '[.verified, .violations, .jump_tables]')" '[true,[],1]'
done

while read -r rule files mutation message; do
  for file in app.counting app.fast; do
    [[ $files == both || $file == "app.$files" ]] || continue
    echo "$file: $mutation"
    mutate app $file "$mutation"
    expect_failure 1 'not a verified rewrite' hone verify mutant.original mutant
    expect_match failure.out "^rule $rule .*$message"
  done
done <<'END'
1 both      change_instruction         an instruction differs
1 both      invert_branch              a branch has another target
1 both      call_another_function      a call has another target
1 both      jump_to_itself             loops forever
1 both      drop_marker                an instruction differs
1 both      add_unmapped_code          not in the address map
1 counting  change_runtime             another version or build made the file
2 both      insert_instruction         unexpected instruction in inserted code
2 counting  count_in_data              not a counter
2 counting  share_counter              the same counter
2 counting  unbalance_stack            unexpected instruction in inserted code
2 fast      guard_on_another_register  promotion guard
2 fast      guard_another_index        promotion guard
3 both      change_constant            a byte of .rodata was changed
3 both      change_old_code            original code was changed
3 both      patch_to_another_function  not to a jump to its copy
3 both      make_code_writable         not loaded as it was
3 counting  move_entry_point           the original's start
3 fast      move_entry_point           the ELF header was changed
3 fast      swap_vtable_entries        leads to another function
4 both      repeat_table_entry         jump table has another target
4 fast      guard_another_case         the guard of a case has another target
4 fast      change_folded_function     a function that differs
5 both      change_new_frame_size      the unwind rules differ
5 both      change_old_frame_size      an unwind record was changed
5 both      swap_index_entries         the unwind index does not lead
5 both      use_old_index              the unwind index is missing or malformed
5 both      move_landing_pad           would land in another place
END

# Counter updates on AArch64 never touch the flags.
if [[ $TARGET == x86_64 ]]; then
  mutate app app.counting destroy_live_flags
  expect_failure 1 'destroys flags' hone verify app mutant
fi
