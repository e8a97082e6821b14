# shellcheck shell=bash
# What the scripts in kubernetes/ and monitoring/ share. The first check to fail ends the run.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source scripts/lib.sh

# Under the npm packages, where tsc finds them.
WORK=$(mktemp -d "$TOOLS_DIR/schemas/work.XXXXXX")
servers=()
passed=0

finish() {
  local status=$? pid
  for pid in "${servers[@]}"; do
    kill -KILL "$pid" || true
    wait "$pid" || true
  done 2>/dev/null
  ((status == 0)) || tail -n 5 "$WORK"/*.log 2>/dev/null || true
  rm -rf "$WORK"
  echo "$passed passed, $((status != 0)) failed"
}
trap finish EXIT

# serve NAME COMMAND...: runs it until the script ends.
serve() {
  "${@:2}" >"$WORK/$1.log" 2>&1 &
  servers+=($!)
}

# check CLAIM COMMAND...
check() {
  ("${@:2}") >"$WORK/output" 2>&1 || {
    cat "$WORK/output" >&2
    die "not true: $1"
  }
  echo "ok: $1"
  passed=$((passed + 1))
}

# fails_with TEXT COMMAND...: a control, which must fail, and for the expected reason.
fails_with() {
  local output status=0
  output=$("${@:2}" 2>&1) || status=$?
  echo "$output"
  ((status != 0)) && [[ $output == *"$1"* ]]
}

# has_type MODULE TYPE FILE: JSON against a TypeScript type, whose enums it must spell as strings.
has_type() {
  {
    echo "import type {$2} from '$1';"
    # shellcheck disable=SC2016
    echo 'type Json<T> = T extends string ? `${T}` : T extends object ? {[K in keyof T]: Json<T[K]>} : T;'
    echo "export const value: Json<$2> ="
    cat "$3"
  } >"$WORK/value.ts"
  tsc --noEmit --strict --skipLibCheck --target es2022 --module esnext --moduleResolution bundler "$WORK/value.ts"
}
