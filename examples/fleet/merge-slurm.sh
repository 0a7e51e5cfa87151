#!/usr/bin/env bash
# merge-slurm.sh LIST OUT [SBATCH-OPTION...]: merges a fleet's profiles as Slurm job arrays, one for
# each level of the tree. The nodes must share this folder and OUT's. See docs/fleets.md.
set -euo pipefail
if (($# < 2)); then
  echo "Usage: $0 LIST OUT [SBATCH-OPTION...]" >&2
  exit 2
fi
tree=$(dirname "$(realpath "$0")")/tree.sh
work=$("$tree" plan "$1" "$2")
name=hone${work##*/}
trap 'scancel --name="$name"; rm -rf "$work"' EXIT

# Slurm runs a job again when its node fails, and this loop when only the merge does.
cat >"$work/job" <<'END'
#!/usr/bin/env bash
tree=$1 work=$2 level=$3 count=$4
for ((index = SLURM_ARRAY_TASK_ID; index < count; index += SLURM_ARRAY_TASK_COUNT)); do
  for attempt in 1 2 3; do
    "$tree" task "$work" "$level" "$index" && continue 2
  done
  exit 1
done
END

array_limit=1000 # Slurm's default
level=0
for count in $("$tree" sizes "$work"); do
  if ! sbatch --quiet --wait --requeue --job-name="$name" --output="${work//%/%%}/log-$level-%a" \
    --array=0-$(((count < array_limit ? count : array_limit) - 1)) "${@:3}" \
    "$work/job" "$tree" "$work" $level "$count" >/dev/null; then
    find "$work" -name "log-$level-*" -exec cat {} + >&2
    exit 1
  fi
  level=$((level + 1))
done
